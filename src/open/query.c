/* A query of opened inputs: its window and filter, and the losses that it met. */
#include <inttypes.h>

#include "open/inputs.h"

void query_init(struct query *query, const struct inputs *inputs, string_list symbol_paths)
{
	*query = (struct query){ inputs->timeline, inputs->vocabulary, ALL_TIME,
				 .symbol_paths = symbol_paths };
	if (query->timeline)
		query->losses =
			xcalloc(timeline_trace_room(query->timeline), sizeof(*query->losses));
}

struct error *query_select(struct query *query, const struct window_options *window,
			   const struct filter_options *filter)
{
	TRY(window_resolve(query->timeline, window, &query->window));
	return filter_create(query->timeline, query->vocabulary, filter, &query->filter);
}

void query_free(struct query *query)
{
	filter_destroy(query->filter);
	free(query->losses);
}

void note_losses(const struct query *query)
{
	vector_for_each(trace, &query->timeline->traces) {
		const struct losses *losses = &query->losses[trace->index];
		AUTO_FREE char *lost = describe_losses(losses);

		if (lost)
			timeline_note(query->timeline, NOTE_WARNING, "%s: the tracer lost %s",
				      trace->source->path, lost);
		if (losses->late_events && query->timeline->live)
			timeline_note(
				query->timeline, NOTE_WARNING,
				"%s: %" PRIu64
				" events came after later ones had been merged, and keep their times; see --max-delay",
				trace->source->path, losses->late_events);
		else if (losses->late_events)
			timeline_note(query->timeline, NOTE_WARNING,
				      "%s: time steps back: %" PRIu64
				      " events are stamped earlier than one "
				      "before them, and keep their places and times",
				      trace->source->path, losses->late_events);
	}
}
