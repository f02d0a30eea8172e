/*
 * A live timeline: one that takes up the sources and classes of an exchange's feeds as they appear,
 * and that one merger may read, once.
 *
 * An event is merged when every stream has promised that nothing earlier will follow. A stream
 * that stays silent, or a source that stays behind the others, is named and not waited for. What
 * it sends later keeps its time, comes out at once, and is counted as late.
 */
#pragma once

#include "event/exchange.h"
#include "timeline/merger.h"

#define LIVE_TICK (50 * NS_PER_MS)
/* How long a feed that is slow to start keeps the others waiting. */
#define START_PATIENCE (5 * NS_PER_SECOND)

struct live_options {
	int64_t max_delay; /* For which a silent stream is awaited; negative to go by its period. */
	/* Gives a new trace its machine and its maps. If this fails, the source is left out. */
	struct error *(*place)(void *context, struct timeline *timeline, struct trace *trace);
	void *context;
};

struct live {
	struct timeline *timeline;
	struct exchange *exchange;
	struct live_options options;
	struct timeline_listener *listeners;
	/* Gets each note as it comes, from the thread that merges. May be changed at any time. */
	void (*tell)(void *context, const struct note *note);
	void *listener;
	bool was_damaged;
	size_t notes_told;     /* Of the timeline's own. */
	struct error *refusal; /* Why the first feed that gave no source did not. */

	int64_t time;	 /* All before it has been merged. */
	uint64_t events; /* How many have. */
	int64_t pause;	 /* See live_pause_at(). */
	VECTOR(struct feed_stream *) heap;
};

/* The exchange must outlive the timeline. */
struct timeline *live_timeline_create(struct exchange *exchange, struct pool *pool,
				      const struct live_options *options);
/* For a timeline with no feeds, whose owner adds slots and then calls live_notify(). */
void timeline_let_grow(struct timeline *timeline);
void live_destroy(struct live *live);

/* Waits until the timeline has a source and a start. Fails if the feeds end without a source. */
MUST_CHECK struct error *live_await_start(struct live *live);
/* Takes up what the feeds have added and said, and tells the listeners. */
void live_take_up(struct live *live);
PRINTF(3, 4) void live_tell(struct live *live, enum note_level level, const char *format, ...);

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

/* No event is to come before this. TIME_MIN if nothing says so. */
int64_t live_quiet_until(struct live *live);

/* Between live.c and live_merger.c. */
void live_survey(struct live *live);
int64_t live_horizon(struct live *live);
bool live_is_over(const struct live *live);
void live_notify(struct live *live);
