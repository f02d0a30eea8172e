/* Converts between two sources that read one clock, or whose clocks both derive from the TSC. */
#pragma once

#include "align/graph.h"

/* The source's time at which the clock that it reads was 0. */
static inline int64_t trace_origin(const struct trace *trace)
{
	return clock_map_apply(&trace->rate, trace->source->clock.origin);
}

/* Whether the source's times can be turned into readings of the TSC. */
bool follows_tsc(const struct clock_node *node);
/* Whether both follow the TSC, and at least one was stamped with it. */
bool share_tsc(const struct clock_node *a, const struct clock_node *b);
/* From the TSC to the source's nanoseconds. */
struct curve curve_from_tsc(const struct clock_node *node);
/* From @a to @b, given that one clock or counter lies under both. */
struct curve curve_of_shared_clock(const struct clock_node *a, const struct clock_node *b);
