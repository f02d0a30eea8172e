/* A query for one request. It shares nothing mutable with the viewer or with other requests. */
#pragma once

#include "view/viewer.h"

/* A mistake in what the user typed into the page is not a malformed HTTP request. */
static inline struct error *as_failure(struct error *error)
{
	if (error)
		error->kind = ERROR_FAILED;
	return error;
}

/* It has a shallow copy of the timeline, so that its notes are its own. It must not move. */
struct route_query {
	struct timeline timeline;
	struct query query;
};

/*
 * @window and @filter, which may be NULL, narrow the viewer's own. End @route_query even if this
 * fails. On a live timeline it cannot read events, and the caller must hold the lock until it ends.
 */
MUST_CHECK struct error *route_query_begin(struct route_query *route_query,
					   const struct viewer *viewer, struct time_range window,
					   const char *filter);
void route_query_end(struct route_query *route_query);

#define AUTO_ROUTE_QUERY CLEANUP(route_query_end) struct route_query
