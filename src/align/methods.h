/* The ways to relate two clocks. Each adds edges; only what the user typed can make one fail. */
#pragma once

#include "align/graph.h"

void relate_stored(struct clock_graph *graph);
MUST_CHECK struct error *relate_by_offset(struct clock_graph *graph);
/* An offset of 0, for those that the user has not related. */
void relate_injected(struct clock_graph *graph);
MUST_CHECK struct error *relate_by_order(struct clock_graph *graph);
void relate_recorded(struct clock_graph *graph);
void relate_guests(struct clock_graph *graph);
/* Adds no edge, but sees whether those that there are lead from a guest to its host. */
void find_hosting_of_edges(struct clock_graph *graph);
void relate_by_events(struct clock_graph *graph);
void relate_by_packets(struct clock_graph *graph);
void relate_by_wall(struct clock_graph *graph);

/* How sure it is that two sources read one clock. */
enum likeness {
	CLOCKS_DIFFER,
	CLOCKS_SIMILAR, /* They may be a little apart, so evidence is better if there is any. */
	CLOCKS_ASSUMED, /* The same, if they are of one boot. */
	CLOCKS_PROVEN,
};

/* Unless they differ, sets @curve, from @a to @b, for the caller to free. */
enum likeness compare_clocks(const struct clock_graph *graph, const struct clock_node *a,
			     const struct clock_node *b, struct curve *curve);
/* Notes that their events contradict each other on what looks like one clock. */
void refute_shared_clock(struct clock_graph *graph, struct clock_node *a,
			 const struct clock_node *b);
/* Returns whether the pair was at least that alike, and so got its edge. */
bool relate_pair_by_clock(struct clock_graph *graph, struct clock_node *a, struct clock_node *b,
			  enum likeness least);
void relate_by_clock(struct clock_graph *graph, enum likeness least);
/* From @a to @b, given that one clock or counter lies under both. */
struct curve curve_of_shared_clock(const struct clock_node *a, const struct clock_node *b);
