/*
 * A feed: input that has not ended. It gives sources whose classes and streams appear as it goes.
 *
 * Each feed runs on a thread of its own, as plain blocking code, and decodes there. One lock is
 * shared with the thread that merges, which holds it except while it waits for events. So a source
 * that has been added may be changed between feed_lock() and feed_unlock(), and only then. Every
 * other function here takes the lock itself.
 *
 * Classes can only be added, so a feed whose programs come and go must use again the ones that it
 * has. A live source has no cursors.
 */
#pragma once

#include "event/source.h"

struct feed {
	/* Returns when the input ends or a wait says to stop. Streams left open are then ended. */
	struct error *(*run)(struct feed *feed);
	/* Frees it, after its sources have been destroyed. It may never have run. */
	void (*destroy)(struct feed *feed);
	const char *path; /* As typed. */
	/*
	 * Or NULL. Otherwise the feed makes a file or a folder of this name, and keeps there what
	 * it has passed on, in a form that formats_open() reads as undamaged.
	 */
	const char *save_path;
	/* Its streams come in turns through one pipe, so none can fall silent by itself. */
	bool is_interleaved;
	struct feed_link *link; /* To the merging thread. */
};

struct feed_stream;

void feed_lock(struct feed *feed);
/* The merging thread takes up the classes that were added meanwhile before their first event. */
void feed_unlock(struct feed *feed);

/*
 * Hands over a source, whose machine and clock are known. @period is the longest that a healthy
 * stream of it goes without a batch or a watermark. One that is silent for much longer is named,
 * and the merge goes on without it.
 */
void feed_add_source(struct feed *feed, struct source *source, int64_t period);
/* All that existed at the start has been added. The merge waits for this, though not for long. */
void feed_set_ready(struct feed *feed);

/* Like save_path, for a feed that keeps several traces. This one will be read back as @name. */
const char *feed_add_part(struct feed *feed, const char *name);

/* The merge waits for it from now on. Its events are in time order. */
struct feed_stream *feed_add_stream(struct feed *feed, struct source *source, bool is_userspace);
/* An empty batch, which must go back through feed_put_batch(), even if it stays empty. */
struct batch *feed_take_batch(struct feed_stream *stream);
/* Times are the source's own, as from a cursor. This blocks while the feed is far ahead. */
void feed_put_batch(struct feed_stream *stream, struct batch *batch);
/*
 * For input that can wait where it is. False if the feed is far ahead, and the merge is waiting for
 * some other stream: a batch of this one would only take memory.
 */
bool feed_wants_batch(struct feed_stream *stream);
/* No later event of the stream is earlier than the source's own @time. */
void feed_advance(struct feed_stream *stream, int64_t time);
/* What it has queued is still merged. */
void feed_end_stream(struct feed_stream *stream);

/* Copies @record and its strings. It takes effect when the merge reaches record.since. */
void feed_set_thread(struct feed *feed, struct source *source, const struct thread_record *record);
/* Its record is freed a little after the merge has passed the source's own @time. */
void feed_end_thread(struct feed *feed, struct source *source, int32_t tid, int64_t time);

/* Tells the user at once. NOTE_DAMAGE also sets the exit status. */
PRINTF(3, 4) void feed_tell(struct feed *feed, enum note_level level, const char *format, ...);

enum feed_wake {
	FEED_READY,
	FEED_TIMED_OUT,
	FEED_STOPPED, /* Pass on what can be had within a second or so, and return. */
};

/*
 * Waits for poll()'s @events on @descriptor, which may be -1, for @timeout nanoseconds, or for ever
 * if that is negative. Once the user has asked to stop, it returns FEED_STOPPED at once.
 */
enum feed_wake feed_wait(struct feed *feed, int descriptor, short events, int64_t timeout);
