/* A request without its HTTP details, and the routes. viewer/src/api.ts describes them. */
#pragma once

#include "base/json_writer.h"
#include "view/viewer.h"

#define MAX_PIXELS 8192

struct request {
	struct viewer *viewer;
	struct buffer parameters; /* Names and values in turn, each ending with a zero byte. */
	struct run_watch *watch;  /* Reports the progress of a slow route, and cancels it. */
	struct buffer answer;	  /* The route adds the members of one object. */
	bool is_pending;	  /* There is no answer yet. */
	double progress;
};

/* A mistake in what the user typed into the page is not a malformed HTTP request. */
static inline struct error *as_failure(struct error *error)
{
	if (error)
		error->kind = ERROR_FAILED;
	return error;
}

/* One request's query. Its copy of the timeline keeps its notes apart. It must not move. */
struct route_query {
	struct timeline timeline;
	struct query query;
};

/*
 * @window and the request's filter narrow the viewer's own. End @route_query even if this
 * fails. On a live timeline it cannot read events, and the caller must hold the lock until it ends.
 */
MUST_CHECK struct error *route_query_begin(struct route_query *route_query,
					   const struct request *request, struct time_range window);
void route_query_end(struct route_query *route_query);

#define AUTO_ROUTE_QUERY CLEANUP(route_query_end) struct route_query

/* NULL if it is missing or empty. */
const char *request_text(const struct request *request, const char *name);
/* Leaves @value as it is if the parameter is missing, unless that is outside the bounds. */
MUST_CHECK struct error *request_number(const struct request *request, const char *name,
					int64_t least, int64_t most, int64_t *value);
/* "begin" and "end", which count from the origin. Both are needed. */
MUST_CHECK struct error *request_range(const struct request *request, struct time_range *range);
/* Begins a query with the request's range and filter. End @route_query even if this fails. */
MUST_CHECK struct error *request_open_query(const struct request *request,
					    struct route_query *route_query);
/* Waits until indexing has ended, so that every track that a link needs exists. */
void request_await_index(const struct request *request);

/* "begin" and "end". */
void json_range(struct buffer *out, struct time_range range);
/* The same for a range in timeline time, with the "track" of @track, which may be NULL. */
void json_link(struct buffer *out, int64_t origin, struct time_range range,
	       const struct track *track);

typedef struct error *route_function(struct request *request);

route_function answer_status, answer_overview, answer_tracks, answer_intervals, answer_events;
/* These are slow. */
route_function answer_analysis, answer_flame, answer_why, answer_report;

/* Makes the request's answer one whole object, unless it fails. */
MUST_CHECK struct error *request_answer(struct request *request, route_function *route);
void request_free(struct request *request);
