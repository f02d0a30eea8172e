/*
 * Records what a filter leaves out of a merged trace, so that a later reader does not conclude that
 * it never happened.
 *
 * This is worked out from the events, not from the filter's text. If whole threads or whole CPUs
 * were left out, the output says so as a tracer would. Otherwise it marks each class that lost
 * events.
 */
#pragma once

#include "query/run.h"

struct omissions;

struct omissions *omissions_create(struct query *query);
/* For run_request.judged. */
void omissions_note(void *context, const struct event *event, bool is_kept);
/* Gives the timeline's sources the coverage of the merge, for its writer to describe. */
void omissions_mark_sources(struct omissions *omissions);
/* Takes those marks off again, since the sources may be read once more. */
void omissions_destroy(struct omissions *omissions);
