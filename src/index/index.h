/*
 * The index: a strip for each thread and CPU, whose lanes are ribbons in one vault.
 *
 * A strip is what the API calls a trace. Times here count from the origin. Whoever uses the index
 * holds the viewer's lock.
 */
#pragma once

#include "base/string_table.h"
#include "index/density.h"
#include "index/interval_tree.h"
#include "query/pass.h"

/* Later threads are left out, with a warning. */
#define MAX_STRIPS 200000
#define MAX_SPAN_DEPTH 32

enum lane_kind {
	LANE_STATE,
	LANE_SYSCALL,
	LANE_EXIT,
	LANE_INTERRUPT,
	LANE_STOLEN,
	LANE_SPAN, /* And more: see span_lane(). */
};

/* Pairs of events and calls of functions nest apart from each other, and so have lanes in turn. */
static inline size_t span_lane(size_t depth, bool is_function)
{
	return LANE_SPAN + 2 * depth + is_function;
}

#define MAX_LANES span_lane(MAX_SPAN_DEPTH, false)

extern const char *const lane_names[LANE_SPAN + 1];

/* A thread's ids and name are its last. */
struct strip {
	uint32_t id; /* From 1. */
	uint32_t machine;
	int32_t cpu; /* NO_ID unless this is a CPU. */
	int32_t tid, pid, vm, vcpu;
	uint32_t name, vm_name;
	bool is_vcpu;
	uint32_t lane_count;
	struct ribbon *lanes; /* By enum lane_kind. */
	int64_t run_ns;
	/* Most need no more, and are spared a cache miss. */
	struct ribbon first_lanes[LANE_SYSCALL + 1];
	int64_t first_seen;
	const struct thread *thread; /* While the indexer follows it. */
	struct strip *namesake;	     /* The one before it with the same ids. */
};

struct index {
	const struct timeline *timeline;
	int64_t origin;
	int64_t reached;
	uint64_t events, lost;
	uint32_t version; /* Of the strips' descriptions. */
	struct vault vault;
	VECTOR(struct strip *) strips;
	struct map by_ids;
	struct string_table names; /* 0 is the empty one. */
	struct density density;
};

/* It takes over the vault's descriptor. */
struct index *index_create(const struct timeline *timeline, int64_t origin, struct vault vault);
void index_destroy(struct index *index);

/* @text may be NULL. */
uint32_t index_intern(struct index *index, const char *text);
/* Copies @description, less its id and lanes. */
struct strip *index_add_strip(struct index *index, const struct strip *description);
/* Lets index_find() know the strip by the ids that it now has. */
void index_file(struct index *index, struct strip *strip);
void strip_add_lanes(struct strip *strip, unsigned count);
/* How many rows its spans of one kind take. */
unsigned strip_span_rows(const struct strip *strip, bool of_functions);
/* The row in which a lane of spans is drawn. Functions come below the pairs. */
unsigned strip_span_row(const struct strip *strip, unsigned lane);

/* A thread, one of Xen's vCPUs, or else a CPU, as events and results name them. */
struct whom {
	const struct machine *machine; /* May be NULL. */
	int32_t tid, vm, vcpu, cpu;
};

/* The strip that had these ids at the timeline's @time; or NULL. */
struct strip *index_find(const struct index *index, struct whom whom, int64_t time);
/*
 * The strip with a call, exit, interrupt or span of just that @range of the timeline; or NULL. It
 * counts each lane that it reads off the @budget.
 */
struct strip *index_find_bar(struct index *index, const struct machine *machine,
			     struct time_range range, size_t *budget);
/* The guest's CPU that a vCPU is, or NULL. */
struct strip *index_guest_cpu(const struct index *index, const struct strip *vcpu);

/* NULL if there is none. */
static inline struct strip *index_strip(const struct index *index, uint64_t id)
{
	return id && id <= index->strips.count ? index->strips.items[id - 1] : NULL;
}

static inline const char *index_name(const struct index *index, uint32_t name)
{
	return string_table_text(&index->names, name) ?: "";
}

static inline const struct machine *strip_machine(const struct index *index,
						  const struct strip *strip)
{
	return index->timeline->machines.items[strip->machine];
}

static inline struct ribbon *strip_lane(struct index *index, struct strip *strip, unsigned lane)
{
	if (unlikely(lane >= strip->lane_count))
		strip_add_lanes(strip, lane + 1);
	if (unlikely(!strip->lanes[lane].growth))
		index->version++;
	return &strip->lanes[lane];
}

static inline bool strip_has_lane(const struct strip *strip, unsigned lane)
{
	return lane < strip->lane_count &&
	       (strip->lanes[lane].growth || strip->lanes[lane].top.size);
}

static inline int64_t since_origin(int64_t origin, int64_t time)
{
	return max(-FARTHEST_TIME, min(subtract_saturating(time, origin), FARTHEST_TIME));
}
