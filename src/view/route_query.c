#include "view/route_query.h"

struct error *route_query_begin(struct route_query *route_query, const struct viewer *viewer,
				struct time_range window, const char *filter)
{
	const struct query *query = viewer->query;
	struct filter_options options = *viewer->options.filter;
	AUTO_FREE string_list expressions = { 0 };

	TRY(fingerprints_check(&viewer->fingerprints));
	vector_for_each(expression, &options.expressions)
		vector_push(&expressions, *expression);
	if (filter)
		vector_push(&expressions, filter);
	options.expressions = expressions;
	route_query->timeline =
		viewer_is_live(viewer) ? *query->timeline : viewer->initial_timeline;
	route_query->timeline.notes = (note_list){ 0 };
	route_query->timeline.arena = (struct arena){ 0 };
	route_query->query = (struct query){ .timeline = &route_query->timeline,
					     .vocabulary = query->vocabulary,
					     .window = range_intersection(window, query->window),
					     .symbol_paths = query->symbol_paths };
	route_query->query.losses =
		xcalloc(route_query->timeline.traces.count, sizeof(*query->losses));
	return as_failure(filter_create(&route_query->timeline, query->vocabulary, &options,
					&route_query->query.filter));
}

void route_query_end(struct route_query *route_query)
{
	filter_destroy(route_query->query.filter);
	free(route_query->query.losses);
	vector_free(&route_query->timeline.notes);
	arena_free(&route_query->timeline.arena);
}
