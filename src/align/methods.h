/* The ways to relate two clocks. Each adds edges; only what the user typed can make one fail. */
#pragma once

#include "align/graph.h"

MUST_CHECK struct error *rates_choose(struct clock_graph *graph);
/* After the methods have run: warns of the rates that are still guesses. */
void rates_explain(struct clock_graph *graph);

void relate_stored(struct clock_graph *graph);
MUST_CHECK struct error *relate_by_offset(struct clock_graph *graph);
/* Gives each injected source an offset of 0, unless the user has related it. */
void relate_injected(struct clock_graph *graph);
MUST_CHECK struct error *relate_by_order(struct clock_graph *graph);
void relate_recorded(struct clock_graph *graph);
void relate_guests(struct clock_graph *graph);
/* Finds out whether any existing edge joins a guest to its host. It adds no edge. */
void find_hosting_of_edges(struct clock_graph *graph);
void relate_by_events(struct clock_graph *graph);
void relate_by_packets(struct clock_graph *graph);
void relate_by_wall(struct clock_graph *graph);

/* How sure it is that two sources read one clock. */
enum clock_match {
	CLOCKS_DIFFER,
	CLOCKS_SIMILAR, /* They may differ by a constant, so shared events are tried first. */
	CLOCKS_ASSUMED, /* They are one clock if they are of one boot. */
	CLOCKS_PROVEN,
};

/* Unless they differ, sets @curve, from @a to @b, for the caller to free. */
enum clock_match compare_clocks(const struct clock_graph *graph, const struct clock_node *a,
				const struct clock_node *b, struct curve *curve);
/* Notes that their events contradict each other on what looks like one clock. */
void refute_shared_clock(struct clock_graph *graph, struct clock_node *a,
			 const struct clock_node *b);
/* Adds an edge if their clocks match at @least so well, and returns whether it did. */
bool relate_pair_by_clock(struct clock_graph *graph, struct clock_node *a, struct clock_node *b,
			  enum clock_match least);
void relate_by_clock(struct clock_graph *graph, enum clock_match least);
