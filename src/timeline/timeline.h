/*
 * A timeline: sources, the machines that they come from, and each one's way onto one clock.
 *
 * The clock is the first source's own, in nanoseconds. A new timeline knows only the sources'
 * rates; src/align fills in the maps and the machines. After that it does not change, and any
 * number of mergers may read it.
 */
#pragma once

#include "base/pool.h"
#include "base/progress.h"
#include "event/source.h"
#include "timeline/clock_map.h"
#include "timeline/survey.h"

struct machine {
	const char *name; /* Unique on the timeline; NULL if nothing names it. */
	uint32_t index;
	bool is_xen;		    /* The hypervisor. Its domains are machines of their own. */
	const struct machine *host; /* If this is known to be a guest. */
	struct hosting hosting;
};

/* An event that names a higher CPU is taken to name none. */
#define MAX_CPUS 16384

/* A CPU's first event. */
struct cpu_start {
	bool is_known;
	int32_t tid;
	int64_t time; /* The source's own. */
};

/* A source's place on the timeline. */
struct track {
	const struct source *source;
	uint32_t index;
	uint32_t first_slot;   /* Of its classes, which follow each other unless they are live. */
	uint64_t hz;	       /* The rate taken for a clock that counts cycles; else 0. */
	struct clock_map rate; /* From the source's own times to its nanoseconds. */
	struct clock_map map;  /* From those to the timeline. */
	struct machine *machine;
	bool is_in_container; /* It is of this machine's boot, under another host name. */
	struct alignment alignment;
	struct {
		bool known;
		int64_t first, last;
	} own_span; /* A cache for track_span(). */
	/*
	 * The own time of the last gap in kernel events that track_span() came across, or TIME_MIN:
	 * for no CPU, and then by CPU. It comes across every gap that ends a stream.
	 */
	VECTOR(int64_t) last_gaps;
	VECTOR(struct cpu_start) cpu_starts;  /* By CPU, for those that track_span() came across. */
	struct source_survey *_Atomic survey; /* NULL until an analysis needs it. */
};

/* What is known of a class by its slot, in the place where a hot loop wants it. */
struct slot {
	const struct event_class *class;
	const struct track *track;
};

struct timeline {
	struct pool *pool;
	struct progress *progress; /* Or NULL. */
	bool is_live;	   /* Events arrive as they happen, so nothing may grow with them. */
	struct live *live; /* If they come from feeds, which then own the sources. */
	source_list sources;
	VECTOR(struct track) tracks; /* One for each source. */
	VECTOR(struct machine *) machines;
	VECTOR(struct slot) slots;
	note_list notes; /* What was assumed in relating the clocks. */
	struct arena arena;
};

/* Takes over @sources, of which there is at least one. */
struct timeline *timeline_create(source_list *sources, struct pool *pool);
void timeline_destroy(struct timeline *timeline);

struct track *timeline_add_track(struct timeline *timeline, const struct source *source);
void timeline_add_slot(struct timeline *timeline, const struct track *track,
		       struct event_class *class);
struct machine *timeline_add_machine(struct timeline *timeline, const char *name);
/* A message that is there already is not repeated. */
PRINTF(3, 4)
void timeline_note(struct timeline *timeline, enum note_level level, const char *format, ...);

#define MAX_LIVE_SOURCES 1024
#define MAX_LIVE_CLASSES (1 << 18)

/* The length for an array by slot. Of a live timeline's, the pages not yet used cost nothing. */
static inline size_t timeline_slot_room(const struct timeline *timeline)
{
	return timeline->live ? MAX_LIVE_CLASSES : timeline->slots.count;
}

/* The same for an array by track, or by machine. */
static inline size_t timeline_track_room(const struct timeline *timeline)
{
	return timeline->live ? MAX_LIVE_SOURCES
			      : max(timeline->tracks.count, timeline->machines.count);
}

/* Whoever keeps something for each class or track embeds one of these, zeroed. */
struct follower {
	/* The classes from @first_slot on are new, or a track has come, begun or ended. */
	void (*take_up)(struct follower *follower, size_t first_slot);
	/* A live source's record of the thread has changed or gone. May be NULL. */
	void (*revisit_thread)(struct follower *follower, const struct track *track, int32_t tid);
	size_t slots_taken;
	struct follower *next, **link;
};

/*
 * Calls @take_up now, and again between slices whenever a live timeline changes, after those who
 * followed earlier.
 */
void timeline_follow(const struct timeline *timeline, struct follower *follower,
		     void (*take_up)(struct follower *follower, size_t first_slot));
/* It need not have followed. */
void timeline_unfollow(struct follower *follower);

/* Whether @tail is all of @path, or its last whole parts. */
bool path_ends_with(const char *path, const char *tail);
/* The first of the tracks whose path is @name, or ends with it in whole parts, if they share it. */
MUST_CHECK struct error *timeline_find_track(struct timeline *timeline, const char *name,
					     struct track **track);

static inline const struct track *event_track(const struct timeline *timeline,
					      const struct event *event)
{
	return timeline->slots.items[event->class->slot].track;
}

/* The clock that the timeline's times are on. */
static inline const struct source_clock *timeline_clock(const struct timeline *timeline)
{
	return &timeline->tracks.items[0].source->clock;
}

/* Its source has no cursors and no known end: events from its own time @begin on are handed in. */
void track_set_live(struct timeline *timeline, struct track *track, int64_t begin);
/* Lets the source's symbols, which change with time, be asked in the timeline's times. */
void track_lend_clock(const struct track *track);
/* False for a live source that is silent or behind, and so may yet tell of times before @time. */
bool track_is_heard_at(const struct track *track, int64_t time);
void track_set_rate(struct track *track, uint64_t hz);

static inline int64_t track_to_timeline(const struct track *track, int64_t own_time)
{
	return clock_map_apply(&track->map, clock_map_apply(&track->rate, own_time));
}

/* The earliest of the source's own times that is not before @time. */
static inline int64_t track_from_timeline(const struct track *track, int64_t time)
{
	return clock_map_invert(&track->rate, clock_map_invert(&track->map, time));
}

static inline void track_note_cpu_start(struct track *track, const struct event *event)
{
	if ((uint32_t)event->cpu >= MAX_CPUS ||
	    is_userspace_stream_class(event->class->stream_class))
		return;
	while (track->cpu_starts.count <= (uint32_t)event->cpu)
		vector_add(&track->cpu_starts);
	struct cpu_start *start = &track->cpu_starts.items[event->cpu];

	if (unlikely(!start->is_known || event->time < start->time))
		*start = (struct cpu_start){ true, event->tid, event->time };
}

struct span {
	int64_t begin, end; /* Inclusive. Empty if @begin is after @end. */
};

#define ALL_TIME ((struct span){ TIME_MIN, TIME_MAX })
#define EMPTY_SPAN ((struct span){ TIME_MAX, TIME_MIN })

static inline bool span_is_empty(struct span span)
{
	return span.begin > span.end;
}

static inline int64_t span_length(struct span span)
{
	return subtract_saturating(span.end, span.begin);
}

static inline struct span span_union(struct span a, struct span b)
{
	return (struct span){ min(a.begin, b.begin), max(a.end, b.end) };
}

static inline struct span span_intersection(struct span a, struct span b)
{
	return (struct span){ max(a.begin, b.begin), min(a.end, b.end) };
}

/* From the first event to the last, through the maps as they are now. It reads only the ends. */
struct span track_span(struct track *track);
struct span timeline_span(struct timeline *timeline);

/* For work that goes through @span, and has come to @time. Cheap enough for every slice. */
void timeline_show_progress(struct timeline *timeline, const char *work, struct span span,
			    int64_t time);
