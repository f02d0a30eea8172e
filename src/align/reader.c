#include "align/reader.h"

bool is_event(const struct binding *binding, const struct event_class *class)
{
	return class->role == ROLE_EVENT;
}

bool *choose_classes(const struct clock_graph *graph, const struct clock_node *node,
		     class_test *is_wanted)
{
	bool *chosen = xcalloc(node->source->classes.count, sizeof(*chosen));

	vector_for_each(class, &node->source->classes)
		chosen[(*class)->index] =
			is_wanted(&graph->vocabulary->bindings[(*class)->slot], *class);
	return chosen;
}

void reader_open(struct align_reader *reader, const struct clock_graph *graph,
		 const struct clock_node *node, class_test *is_wanted, struct time_range range)
{
	AUTO_FREE bool *chosen = choose_classes(graph, node, is_wanted);

	*reader = (struct align_reader){ graph->timeline, graph->vocabulary, node->trace };
	reader->wanted = xcalloc(graph->timeline->slots.count, sizeof(*reader->wanted));
	memcpy(reader->wanted + node->trace->first_slot, chosen, node->source->classes.count);
	reader->request = (struct merge_request){ range, reader->wanted, .only = node->trace };
	reader->merger = merger_open(graph->timeline, &reader->request);
	reader->slice = xcalloc(1, sizeof(*reader->slice));
}

void reader_close(struct align_reader *reader)
{
	progress_clear(reader->timeline->progress);
	merger_release(reader->merger, reader->slice);
	merger_close(reader->merger);
	free(reader->slice);
	free(reader->wanted);
	vector_free(&reader->running);
}

static void show_progress(struct align_reader *reader, int64_t time)
{
	if (!progress_is_due(reader->timeline->progress))
		return;
	struct time_range range = trace_range(reader->trace);

	if (range.begin < range.end)
		progress_show(reader->timeline->progress, "relating clocks",
			      ((double)time - (double)range.begin) /
				      ((double)range.end - (double)range.begin));
}

bool reader_refill(struct align_reader *reader)
{
	reader->next = 0;
	do {
		merger_release(reader->merger, reader->slice);
		if (!merger_next(reader->merger, reader->slice))
			return false;
	} while (!reader->slice->count);
	show_progress(reader, reader->slice->events[0]->time);
	return true;
}

void reader_follow_switch(struct align_reader *reader, const struct event *event)
{
	if (!has_cpu(event))
		return;
	while (reader->running.count <= (size_t)event->cpu)
		vector_push(&reader->running, NO_ID);
	reader->running.items[event->cpu] =
		(int32_t)operand_or(reader_binding(reader, event), event, OPERAND_NEXT_TID, NO_ID);
}
