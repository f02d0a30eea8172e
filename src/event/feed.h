/*
 * A feed: input that has not ended. It gives sources whose classes and streams appear over time.
 *
 * Each feed runs and decodes on a thread of its own, as plain blocking code. It shares one lock
 * with the merging thread. Once a source has been added, it may be changed only between feed_lock()
 * and feed_unlock(). Every other function here takes the lock itself.
 *
 * Classes are never removed, so a feed whose programs come and go must reuse the classes that it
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
	 * If not NULL, the feed saves what it passes on in a file or a folder of this name, in a
	 * form that formats_open() reads as undamaged.
	 */
	const char *save_path;
	/* Its streams share one pipe, so none can fall silent by itself. */
	bool is_interleaved;
	struct feed_link *link; /* To the merging thread. */
};

struct feed_stream;

void feed_lock(struct feed *feed);
/* The merging thread learns of any new classes before it sees their first event. */
void feed_unlock(struct feed *feed);

/*
 * Hands over a source, whose machine and clock are known. @period is the longest that a healthy
 * stream of it goes without a batch or a watermark. If one is silent for much longer, the merge
 * warns and goes on without it.
 */
void feed_add_source(struct feed *feed, struct source *source, int64_t period);
/*
 * Says that every source that existed at the start has been added. The merge waits a few seconds
 * for this.
 */
void feed_set_ready(struct feed *feed);

/* For a feed that saves several traces: returns a path for one, to be read back as @name. */
const char *feed_add_part(struct feed *feed, const char *name);

/* The merge waits for the new stream from now on. Its events must be in time order. */
struct feed_stream *feed_add_stream(struct feed *feed, struct source *source, bool is_userspace);
/* An empty batch, which must go back through feed_put_batch(), even if it stays empty. */
struct batch *feed_take_batch(struct feed_stream *stream);
/* Times are the source's own, as from a cursor. This blocks while the feed is far ahead. */
void feed_put_batch(struct feed_stream *stream, struct batch *batch);
/*
 * For input that can be left unread. Returns false if the feed is far ahead and the merge is
 * waiting for another stream, so that a batch of this one would only take memory.
 */
bool feed_wants_batch(struct feed_stream *stream);
/* No later event of the stream is earlier than the source's own @time. */
void feed_advance(struct feed_stream *stream, int64_t time);
/* What it has queued is still merged. */
void feed_end_stream(struct feed_stream *stream);

/* Copies @record and its strings. It takes effect when the merge reaches record.since. */
void feed_set_thread(struct feed *feed, struct source *source, const struct thread_record *record);
/* The thread's record is freed soon after the merge has passed the source's own @time. */
void feed_end_thread(struct feed *feed, struct source *source, int32_t tid, int64_t time);

/* Shows a note to the user at once. NOTE_DAMAGE also sets the exit status. */
PRINTF(3, 4) void feed_note(struct feed *feed, enum note_level level, const char *format, ...);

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
