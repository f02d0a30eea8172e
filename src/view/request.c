#include "view/request.h"

#include <inttypes.h>
#include <unistd.h>

enum {
	POLL_US = 20000
};

const char *request_text(const struct request *request, const char *name)
{
	const struct buffer *all = &request->parameters;

	for (size_t at = 0; at < all->size;) {
		const char *key = all->data + at, *value = key + strlen(key) + 1;

		if (!strcmp(key, name))
			return *value ? value : NULL;
		at = value + strlen(value) + 1 - all->data;
	}
	return NULL;
}

struct error *request_number(const struct request *request, const char *name, int64_t least,
			     int64_t most, int64_t *value)
{
	const char *text = request_text(request, name);
	__int128 number = *value;

	if ((text && !parse_integer(text, &number)) || number < least || number > most)
		return error_usage("\"%s\" takes a whole number from %" PRId64 " to %" PRId64, name,
				   least, most);
	*value = (int64_t)number;
	return NULL;
}

struct error *request_range(const struct request *request, struct time_range *range)
{
	*range = EMPTY_RANGE;
	TRY(request_number(request, "begin", -FARTHEST_TIME, FARTHEST_TIME, &range->begin));
	return request_number(request, "end", range->begin, FARTHEST_TIME, &range->end);
}

struct error *route_query_begin(struct route_query *route_query, const struct request *request,
				struct time_range window)
{
	const struct viewer *viewer = request->viewer;
	const char *filter = request_text(request, "filter");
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
					     .symbol_paths = query->symbol_paths,
					     .watch = request->watch };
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

struct error *request_open_query(const struct request *request, struct route_query *route_query)
{
	int64_t origin = request->viewer->origin;
	struct time_range window = ALL_TIME;

	if (viewer_is_live(request->viewer))
		return error_new("this needs the events again, and a live source gives them once; "
				 "watch with --save DIR, and then run weft view DIR");
	if (request_text(request, "begin") || request_text(request, "end")) {
		TRY(request_range(request, &window));
		window = (struct time_range){ add_saturating(origin, window.begin),
					      add_saturating(origin, window.end) };
	}
	return route_query_begin(route_query, request, window);
}

void request_await_index(const struct request *request)
{
	while (request->watch->goes_on(request->watch, TIME_MIN)) {
		bool is_whole = !viewer_lock(request->viewer)->indexer;

		viewer_unlock(request->viewer);
		if (is_whole)
			return;
		usleep(POLL_US);
	}
}

void json_range(struct buffer *out, struct time_range range)
{
	json_integer(out, "begin", range.begin);
	json_integer(out, "end", range.end);
}

void json_link(struct buffer *out, int64_t origin, struct time_range range,
	       const struct track *track)
{
	json_range(out, (struct time_range){ since_origin(origin, range.begin),
					     since_origin(origin, range.end) });
	json_integer(out, "track", track ? track->id : 0);
}

struct error *request_answer(struct request *request, route_function *route)
{
	json_open(&request->answer, NULL, '{');
	TRY(route(request));
	json_close(&request->answer, '}');
	return NULL;
}

void request_free(struct request *request)
{
	buffer_free(&request->parameters);
	buffer_free(&request->answer);
}
