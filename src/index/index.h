/*
 * The index: a track for each thread and CPU, whose lanes are interval trees in one block file.
 *
 * Times here count from the index's origin. Whoever uses the index must hold the viewer's lock.
 */
#pragma once

#include "index/density.h"
#include "index/interval_tree.h"
#include "model/thread_info.h"
#include "query/run.h"

/* Later threads are left out, with a warning. */
#define MAX_TRACKS 200000
#define MAX_SPAN_DEPTH 32

enum lane_kind {
	LANE_STATE,
	LANE_SYSCALL,
	LANE_EXIT,
	LANE_INTERRUPT,
	LANE_STOLEN,
	LANE_SPAN, /* And more: see span_lane(). */
};

/* Pairs of events and function calls nest separately, so their lanes alternate. */
static inline size_t span_lane(size_t depth, bool is_function)
{
	return LANE_SPAN + 2 * depth + is_function;
}

#define MAX_LANES span_lane(MAX_SPAN_DEPTH, false)

extern const char *const lane_names[LANE_SPAN + 1];

/* A thread, a CPU, or the spans of a machine that belong to no thread. */
struct track {
	uint32_t id; /* From 1. */
	uint32_t machine;
	int32_t cpu;   /* NO_ID unless this is a CPU. */
	uint32_t name; /* In index.names. For a thread it is the comm. */
	uint32_t lane_count;
	struct interval_tree *lanes; /* By enum lane_kind. */
	int64_t run_ns;
	const struct cpu
		*live_cpu; /* The model's, if this is a CPU. Only the indexer may use it. */
	/* Most tracks need only these, and keeping them here saves a cache miss. */
	struct interval_tree first_lanes[LANE_SYSCALL + 1];
	int64_t first_seen;
	/* As it was last seen, or NO_THREAD. It has no cgroup, and the cache keeps no serial. */
	struct thread_info thread;
	const struct thread *live_thread; /* NULL once the model has forgotten it. */
	struct track *previous;		  /* The last track before it with the same thread id. */
};

struct index {
	const struct timeline *timeline;
	int64_t origin;
	int64_t reached;
	uint64_t events, lost;
	uint32_t version; /* Grows when a track's description changes. */
	struct block_file block_file;
	VECTOR(struct track *) tracks;
	struct map thread_tracks, cpu_tracks; /* For index_find(). */
	struct string_table names;	      /* 0 is the empty one. */
	struct density density;
};

/* It takes over the block file's descriptor. */
struct index *index_create(const struct timeline *timeline, int64_t origin,
			   struct block_file block_file);
void index_destroy(struct index *index);

/* @text may be NULL. */
uint32_t index_intern(struct index *index, const char *text);
/* Copies @description, less its id and lanes. */
struct track *index_add_track(struct index *index, const struct track *description);
/* Call it after a track's description changes, so that index_find() knows its new id. */
void index_update_track(struct index *index, struct track *track);
void track_add_lanes(struct track *track, unsigned count);
/* How many rows its spans of one kind take. */
unsigned track_span_rows(const struct track *track, bool of_functions);
/* The row in which a lane of spans is drawn. Functions come below the pairs. */
unsigned track_span_row(const struct track *track, unsigned lane);

/*
 * The track of the thread that had @id at the timeline's @time; else that of @cpu; else NULL.
 * @machine may be NULL, @id 0 and @cpu NO_ID.
 */
struct track *index_find(const struct index *index, const struct machine *machine, thread_id id,
			 int32_t cpu, int64_t time);
/*
 * The track with a call, exit, interrupt or span of exactly that @range of the timeline; or NULL.
 * Each lane that it reads costs one from @budget.
 */
struct track *index_find_interval(struct index *index, const struct machine *machine,
				  struct time_range range, size_t *budget);
/* The guest's CPU that a vCPU is, or NULL. */
struct track *index_guest_cpu(const struct index *index, const struct track *vcpu);

/* NULL if there is none. */
static inline struct track *index_track(const struct index *index, uint64_t id)
{
	return id && id <= index->tracks.count ? index->tracks.items[id - 1] : NULL;
}

static inline const char *index_name(const struct index *index, uint32_t name)
{
	return string_table_text(&index->names, name) ?: "";
}

static inline const struct machine *track_machine(const struct index *index,
						  const struct track *track)
{
	return index->timeline->machines.items[track->machine];
}

static inline struct interval_tree *track_lane(struct index *index, struct track *track,
					       unsigned lane)
{
	if (unlikely(lane >= track->lane_count))
		track_add_lanes(track, lane + 1);
	if (unlikely(!track->lanes[lane].builder))
		index->version++;
	return &track->lanes[lane];
}

static inline bool track_has_lane(const struct track *track, unsigned lane)
{
	return lane < track->lane_count &&
	       (track->lanes[lane].builder || track->lanes[lane].top.size);
}

static inline int64_t since_origin(int64_t origin, int64_t time)
{
	return max(-FARTHEST_TIME, min(subtract_saturating(time, origin), FARTHEST_TIME));
}
