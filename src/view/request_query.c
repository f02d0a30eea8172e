#include "view/request_query.h"

struct error *request_query_begin(struct request_query *request_query, const struct viewer *viewer,
				  struct time_range window, const char *filter)
{
	const struct query *query = viewer->query;
	struct filter_options options = *viewer->options.filter;
	AUTO_FREE string_list expressions = { 0 };

	TRY(originals_check(&viewer->originals));
	vector_for_each(expression, &options.expressions)
		vector_push(&expressions, *expression);
	if (filter)
		vector_push(&expressions, filter);
	options.expressions = expressions;
	request_query->timeline = viewer_is_live(viewer) ? *query->timeline : viewer->blank;
	request_query->timeline.notes = (note_list){ 0 };
	request_query->timeline.arena = (struct arena){ 0 };
	request_query->query = (struct query){ .timeline = &request_query->timeline,
					       .vocabulary = query->vocabulary,
					       .window = range_intersection(window, query->window),
					       .symbol_paths = query->symbol_paths };
	request_query->query.losses =
		xcalloc(request_query->timeline.traces.count, sizeof(*query->losses));
	return as_failure(filter_create(&request_query->timeline, query->vocabulary, &options,
					&request_query->query.filter));
}

void request_query_end(struct request_query *request_query)
{
	filter_destroy(request_query->query.filter);
	free(request_query->query.losses);
	vector_free(&request_query->timeline.notes);
	arena_free(&request_query->timeline.arena);
}
