#include "align/machines.h"
#include "align/methods.h"

static bool is_empty(const struct clock_node *node)
{
	return range_is_empty(node_range(node));
}

/* The method "none": any offset will do if one source is empty, or if neither has times. */
static void relate_timeless(struct clock_graph *graph)
{
	for_each_unrelated_pair(a, b, graph) {
		bool has_no_events = (!a->has_edge && is_empty(a)) || (!b->has_edge && is_empty(b));

		if (!has_no_events && (has_clock(a) || has_clock(b)))
			continue;
		machines_add_edge(graph,
				  (struct edge){ a, b, .method = "none",
						 .error_ns = has_no_events ? 0 : UNKNOWN_ERROR,
						 .remark = "there are no times to relate" });
	}
}

static const char *why_unrelated(struct clock_graph *graph, const struct clock_node *node)
{
	const struct clock_node *first = graph->nodes.items;

	if (node->refusal)
		return node->refusal;
	if (!has_clock(node))
		return "its events have no times";
	if (!has_clock(first))
		return "that trace's events have no times";
	if (first->refusal)
		return arena_printf(&graph->timeline->arena, "as for the latter, %s",
				    first->refusal);
	return "they share no clock, events, packets or date";
}

static struct error *check_all_related(struct clock_graph *graph)
{
	const struct clock_node *first = graph->nodes.items;

	vector_for_each(node, &graph->nodes)
		if (!are_related(node, first))
			return error_new(
				"cannot put %s on the clock of %s: %s. Give --offset %s=DURATION (0 for a shared clock), or --order 'A.f < B.g < C.h' with events that cause each other",
				node->source->path, first->source->path, why_unrelated(graph, node),
				node->source->path);
	return NULL;
}

/* The best methods go first. A shared boot id rules out a guest, so that test precedes "guest". */
static struct error *align(struct clock_graph *graph)
{
	TRY(rates_choose(graph));
	TRY(machines_declare(graph));
	relate_stored(graph);
	TRY(relate_by_offset(graph));
	TRY(relate_by_order(graph));
	relate_injected(graph);
	find_hosting_of_edges(graph);
	relate_recorded(graph);
	relate_by_clock(graph, CLOCKS_PROVEN);
	relate_guests(graph);
	relate_by_clock(graph, CLOCKS_ASSUMED);
	relate_by_events(graph);
	relate_by_clock(graph, CLOCKS_SIMILAR);
	relate_by_packets(graph);
	relate_by_wall(graph);
	relate_timeless(graph);
	TRY(check_all_related(graph));
	rates_explain(graph);
	graph_resolve(graph);
	machines_create(graph);
	return NULL;
}

struct error *align_timeline(struct timeline *timeline, const struct vocabulary *vocabulary,
			     const struct align_options *options)
{
	struct clock_graph graph = { timeline, vocabulary, options };

	vector_for_each(trace, &timeline->traces)
		vector_push(&graph.nodes,
			    (struct clock_node){ trace, trace->source, .component = trace->index,
						 .machine = trace->index, .hosting.vm = NO_ID });
	struct error *error = align(&graph);

	vector_for_each(edge, &graph.edges)
		curve_free(&edge->curve);
	vector_free(&graph.edges);
	vector_free(&graph.doubts);
	vector_free(&graph.nodes);
	return error;
}
