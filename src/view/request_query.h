/* A request's query: a request's own query, which shares nothing that changes with any other. */
#pragma once

#include "view/viewer.h"

/* For an error in what a person typed into the page, which made a sound request of it. */
static inline struct error *as_failure(struct error *error)
{
	if (error)
		error->kind = ERROR_FAILED;
	return error;
}

/* A query with notes of its own. It must not move. */
struct request_query {
	struct timeline timeline;
	struct query query;
};

/*
 * @window and @filter, which may be NULL, narrow the viewer's own. End @request_query even if this
 * fails. On a live timeline it can make no pass, and needs the lock until it ends.
 */
MUST_CHECK struct error *request_query_begin(struct request_query *request_query,
					     const struct viewer *viewer, struct time_range window,
					     const char *filter);
void request_query_end(struct request_query *request_query);

#define AUTO_REQUEST_QUERY CLEANUP(request_query_end) struct request_query
