/* Sources that were merged together are on one clock already, and know their machines. */
#include "align/machines.h"
#include "align/methods.h"

static bool were_merged_together(const struct clock_node *a, const struct clock_node *b)
{
	return a->source->stored && b->source->stored &&
	       !strcmp(a->source->stored->timeline_id, b->source->stored->timeline_id);
}

static void restore_machines(struct clock_graph *graph, struct clock_node *node,
			     const struct clock_node *other)
{
	const struct stored_placement *own = node->source->stored;
	uint32_t machine = other->source->stored->machine;

	if (own->machine == machine && (!node->given_name || !other->given_name))
		machines_join(graph, node, other);
	else if (own->host_machine == (int32_t)machine && !node->host) {
		node->host = other;
		node->hosting = own->hosting;
	}
}

void relate_stored(struct clock_graph *graph)
{
	vector_for_each(node, &graph->nodes)
		vector_for_each(other, &graph->nodes)
			if (were_merged_together(node, other))
				restore_machines(graph, node, other);
	for_each_unrelated_pair(a, b, graph)
		if (were_merged_together(a, b))
			graph_add_edge(
				graph,
				(struct edge){ a, b, .method = "recorded",
					       .error_ns = a->source->stored->alignment.error_ns,
					       .remark = "they were merged together",
					       .is_stored = true });
}
