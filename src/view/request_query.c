#include "view/request_query.h"

struct error *inquiry_begin(struct inquiry *inquiry, const struct viewer *viewer,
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
	inquiry->timeline = viewer_is_live(viewer) ? *query->timeline : viewer->blank;
	inquiry->timeline.notes = (note_list){ 0 };
	inquiry->timeline.arena = (struct arena){ 0 };
	inquiry->query = (struct query){ .timeline = &inquiry->timeline,
					 .vocabulary = query->vocabulary,
					 .window = range_intersection(window, query->window),
					 .symbol_paths = query->symbol_paths };
	inquiry->query.losses = xcalloc(inquiry->timeline.traces.count, sizeof(*query->losses));
	return as_failure(filter_create(&inquiry->timeline, query->vocabulary, &options,
					&inquiry->query.filter));
}

void inquiry_end(struct inquiry *inquiry)
{
	filter_destroy(inquiry->query.filter);
	free(inquiry->query.losses);
	vector_free(&inquiry->timeline.notes);
	arena_free(&inquiry->timeline.arena);
}
