/* The method "offset": the user says what to add. */
#include "align/machines.h"
#include "align/methods.h"

static struct error *apply_option(struct clock_graph *graph, const char *setting)
{
	struct clock_node *first = graph->nodes.items, *named;
	const char *value;
	int64_t offset;
	bool is_used = false;

	TRY(graph_parse_setting(graph, "--offset", setting, &named, &value));
	if (!parse_duration(value, &offset))
		return error_usage("--offset: \"%s\" is not a duration, such as 62.5s, -20us or 0",
				   value);
	vector_for_each(node, &graph->nodes) {
		if (!have_same_path(node, named) || are_related(node, first))
			continue;
		machines_add_edge(graph,
				  (struct edge){ node, first, curve_of_shift(offset), "offset" });
		is_used = true;
	}
	if (is_used || (!named->trace->index && !offset))
		return NULL;
	if (!named->trace->index)
		return error_usage(
			"--offset: %s comes first, so its clock is the timeline; move the other traces, or name one of them first",
			named->source->path);
	return error_usage("--offset: %s is on the timeline already, by %s", named->source->path,
			   named->source->stored ? "an earlier merge" : "another --offset");
}

struct error *relate_by_offset(struct clock_graph *graph)
{
	vector_for_each(setting, &graph->options->offsets)
		TRY(apply_option(graph, *setting));
	return NULL;
}

void relate_injected(struct clock_graph *graph)
{
	struct clock_node *first = graph->nodes.items;

	vector_for_each(node, &graph->nodes) {
		if (!node->source->is_injected || are_related(node, first))
			continue;
		graph_add_edge(graph, (struct edge){ node, first, curve_of_shift(0), "offset" });
		if (!node_machine_name(node) && !is_xen_trace(first))
			machines_join(graph, node, first);
		vector_for_each(other, &graph->nodes)
			if (have_same_name(node, other) && may_share_machine(graph, node, other))
				machines_join(graph, node, other);
	}
}
