/* Monotone, piecewise-linear maps from one clock to another, in integers. */
#pragma once

#include <stdbool.h>

#include "base/units.h"
#include "base/vector.h"

/* From @from on, time t becomes to + ((t - from) * multiplier >> shift). */
struct clock_segment {
	int64_t from, to;
	int64_t multiplier;
	unsigned shift;
};

/* Sorted by @from; the first segment also covers all before it. No segments: the identity. */
struct clock_map {
	VECTOR(struct clock_segment) segments;
};

/* Appends a segment whose slope is @rise over @run, both above zero. */
void clock_map_add(struct clock_map *map, int64_t from, int64_t to, uint64_t rise, uint64_t run);
void clock_map_free(struct clock_map *map);

static inline int64_t clock_segment_apply(const struct clock_segment *segment, int64_t time)
{
	__int128 scaled = (__int128)subtract_saturating(time, segment->from) * segment->multiplier;

	return saturate(segment->to + (scaled >> segment->shift));
}

int64_t clock_map_apply(const struct clock_map *map, int64_t time);
/* The earliest time that maps to @time or later. */
int64_t clock_map_invert(const struct clock_map *map, int64_t time);

struct event;
/* Maps the events' times, and the ends of gaps. */
void clock_map_apply_to_events(const struct clock_map *map, struct event *events, size_t count);
