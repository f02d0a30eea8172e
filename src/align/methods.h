/* The ways to relate two clocks. Each adds edges; only what the user typed can make one fail. */
#pragma once

#include "align/graph.h"

void relate_stored(struct graph *graph);
MUST_CHECK struct error *relate_by_offset(struct graph *graph);
/* An offset of 0, for those that the user has not related. */
void relate_injected(struct graph *graph);
MUST_CHECK struct error *relate_by_order(struct graph *graph);
void relate_recorded(struct graph *graph);
void relate_guests(struct graph *graph);
/* Adds no edge, but sees whether those that there are lead from a guest to its host. */
void find_hosting_of_edges(struct graph *graph);
void relate_by_events(struct graph *graph);
void relate_by_packets(struct graph *graph);
void relate_by_wall(struct graph *graph);

/* How sure it is that two sources read one clock. */
enum likeness {
	CLOCKS_DIFFER,
	CLOCKS_SIMILAR, /* They may be a little apart, so evidence is better if there is any. */
	CLOCKS_ASSUMED, /* The same, if they are of one boot. */
	CLOCKS_PROVEN,
};

/* Unless they differ, sets @curve, from @a to @b, for the caller to free. */
enum likeness compare_clocks(const struct graph *graph, const struct node *a, const struct node *b,
			     struct curve *curve);
/* Notes that their events contradict each other on what looks like one clock. */
void refute_shared_clock(struct graph *graph, struct node *a, const struct node *b);
/* Returns whether the pair was at least that alike, and so got its edge. */
bool relate_pair_by_clock(struct graph *graph, struct node *a, struct node *b, enum likeness least);
void relate_by_clock(struct graph *graph, enum likeness least);
/* From @a to @b, given that one clock or counter lies under both. */
struct curve curve_of_shared_clock(const struct node *a, const struct node *b);
