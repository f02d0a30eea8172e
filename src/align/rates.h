/* The rates of clocks that count cycles. */
#pragma once

#include "align/graph.h"

MUST_CHECK struct error *rates_choose(struct clock_graph *graph);
/* Warns of those that no evidence has settled since. */
void rates_explain(struct clock_graph *graph);

/* Whether the source was stamped with the TSC. */
bool counts_tsc(const struct clock_node *node);
/* Whether its times can be turned into readings of the TSC. */
bool follows_tsc(const struct clock_node *node);
/* From the TSC to the source's nanoseconds. */
struct curve curve_from_tsc(const struct clock_node *node);
