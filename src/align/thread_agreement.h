/*
 * Whether two sources are of one machine and one clock, as their events tell. If they are, they
 * have the same thread on each CPU at each time. A host name and an uptime prove nothing: guests
 * and clones often share both.
 */
#pragma once

#include "align/graph.h"

enum thread_agreement {
	THREADS_DISAGREE, /* They have different threads on the same CPUs. */
	THREADS_UNKNOWN,
	THREADS_MAY_AGREE, /* They agree, in the few places where they can be compared. */
	THREADS_AGREE,
};

/* @curve is the supposed map from @a's clock to @b's. This reads only the start of the overlap. */
enum thread_agreement compare_threads(const struct clock_graph *graph, const struct clock_node *a,
				      const struct clock_node *b, const struct curve *curve);
