/* An inquiry: a request's own query, which shares nothing that changes with any other. */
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
struct inquiry {
	struct timeline timeline;
	struct query query;
};

/*
 * @window and @filter, which may be NULL, narrow the viewer's own. End @inquiry even if this fails.
 * On a live timeline it can make no pass, and needs the lock until it ends.
 */
MUST_CHECK struct error *inquiry_begin(struct inquiry *inquiry, const struct viewer *viewer,
				       struct time_range window, const char *filter);
void inquiry_end(struct inquiry *inquiry);

#define AUTO_INQUIRY CLEANUP(inquiry_end) struct inquiry
