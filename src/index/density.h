/* How many events there are over time, and where some are missing. A zeroed one is empty. */
#pragma once

#include "timeline/timeline.h"

#define DENSITY_BUCKETS 65536

struct hole {
	int64_t begin, end;
	uint64_t events;
	bool is_damage;
};

/* Times count from the first event. As they grow, so do the buckets. */
struct density {
	unsigned shift; /* A bucket is 1 << @shift nanoseconds. */
	uint64_t counts[DENSITY_BUCKETS];
	VECTOR(struct hole) holes;
	int64_t hole_spacing; /* Holes that are closer are joined, to bound their number. */
};

void density_widen(struct density *density);

static inline void density_count(struct density *density, int64_t time)
{
	time = max(time, 0);
	while (unlikely(time >> density->shift >= DENSITY_BUCKETS))
		density_widen(density);
	density->counts[time >> density->shift]++;
}

void density_add_hole(struct density *density, struct hole hole);
/* Joins @next to @hole, if it begins less than @spacing after that ends. */
bool hole_absorb(struct hole *hole, const struct hole *next, int64_t spacing);

/*
 * Shares the events out among @count equal parts of @range, as if they were even within each
 * bucket. None is after @last.
 */
void density_sample(const struct density *density, int64_t last, struct time_range range,
		    uint64_t *parts, size_t count);
/* How far one must go from @time, in a @direction of 1 or -1, to pass about that many @events. */
int64_t density_reach(const struct density *density, int64_t time, int direction, uint64_t events);
