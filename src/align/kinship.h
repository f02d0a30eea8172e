/*
 * Whether two sources are of one machine and one clock, as their events tell. If they are, they
 * have the same thread on each CPU at each time. A host name and an uptime prove nothing: guests
 * and clones often share both.
 */
#pragma once

#include "align/graph.h"

enum kinship {
	KINSHIP_STRANGER, /* They have different threads on the same CPUs. */
	KINSHIP_UNKNOWN,
	KINSHIP_LIKELY, /* They agree, in the few places where they can be compared. */
	KINSHIP_SAME,
};

/* @curve takes @a's clock to @b's, if they are kin. This reads only a sample. */
enum kinship compare_threads(const struct clock_graph *graph, const struct clock_node *a,
			     const struct clock_node *b, const struct curve *curve);
