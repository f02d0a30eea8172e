/* A query of opened inputs, with its window and filter. */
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
