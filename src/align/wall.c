/* The method "wall", the last resort: both sources know the date. */
#include "align/machines.h"
#include "align/methods.h"

static void add_edge(struct clock_graph *graph, struct clock_node *a, struct clock_node *b)
{
	int64_t shift =
		subtract_saturating(a->source->clock.date_offset, b->source->clock.date_offset);
	const struct clock_node *declined = a->refusal ? a : b;

	machines_add_edge(graph,
			  (struct edge){ a, b, curve_of_shift(shift), "wall", UNKNOWN_ERROR,
					 .remark = "both wall clocks are taken to be right" });
	if (declined->refusal)
		timeline_note(graph->timeline, NOTE_WARNING, "%s: %s", declined->source->path,
			      declined->refusal);
	timeline_note(
		graph->timeline, NOTE_WARNING,
		"%s is placed beside %s by their wall clocks alone, with an unknown error, so an effect may come before its cause; --order or --offset can do better",
		a->source->path, b->source->path);
}

void relate_by_wall(struct clock_graph *graph)
{
	for_each_unrelated_pair(a, b, graph)
		if (a->source->clock.has_date && b->source->clock.has_date)
			add_edge(graph, a, b);
}
