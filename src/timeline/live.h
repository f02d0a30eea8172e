/*
 * A live timeline gains sources and classes as its feeds find them. One merger may read it, once.
 *
 * An event is merged when the watermark of every stream has reached it. If a stream stays silent,
 * or a source stays behind the others, the merge warns and stops waiting for it. What it sends
 * later keeps its time, comes out at once, and is counted as late.
 */
#pragma once

#include "event/feed_queue.h"
#include "timeline/merger.h"

#define LIVE_TICK (50 * NS_PER_MS)
/* How long a feed that is slow to start keeps the others waiting. */
#define START_TIMEOUT (5 * NS_PER_SECOND)

struct live_options {
	int64_t max_delay; /* How long to wait for a silent stream; negative to go by its period. */
	/* Gives a new trace its machine and its maps. If this fails, the source is left out. */
	struct error *(*place)(void *context, struct timeline *timeline, struct trace *trace);
	void *context;
};

struct live {
	struct timeline *timeline;
	struct feed_queue *queue;
	struct live_options options;
	struct timeline_listener *listeners;
	/* Gets each note as it comes, from the thread that merges. May be changed at any time. */
	void (*tell)(void *context, const struct note *note);
	void *listener;
	bool was_damaged;
	size_t notes_told;     /* How many of timeline.notes have been passed to @tell. */
	struct error *failure; /* Why the only feed failed before it gave a source. */

	int64_t time;	 /* All before it has been merged. */
	uint64_t events; /* How many events have been merged. */
	int64_t pause;	 /* See live_pause_at(). */
	VECTOR(struct feed_stream *) heap;
};

/* @queue must outlive the timeline. */
struct timeline *live_timeline_create(struct feed_queue *queue, struct pool *pool,
				      const struct live_options *options);
/* For a timeline with no feeds, whose owner adds slots and then calls live_notify(). */
void timeline_let_grow(struct timeline *timeline);
/* Tells the listeners that the timeline has changed. */
void live_notify(struct live *live);

/* Waits until the timeline has a source and a start. Fails if the feeds end without a source. */
MUST_CHECK struct error *live_await_start(struct live *live);
/* Applies the feeds' new sources, classes, thread records and notes, and tells the listeners. */
void live_update(struct live *live);
PRINTF(3, 4) void live_note(struct live *live, enum note_level level, const char *format, ...);

/*
 * As merger_next(), but it gives an empty slice after 50 ms with nothing to merge, and each slice
 * must be released before the next is asked for.
 */
bool live_next(struct live *live, int64_t end, struct slice *slice);
void live_release(struct live *live, struct slice *slice);

/* Nothing at or after @time is merged until this is called again. */
static inline void live_pause_at(struct live *live, int64_t time)
{
	live->pause = time;
}

/* No event will come before the time returned, which is TIME_MIN if that is not known. */
int64_t live_quiet_until(struct live *live);
