/*
 * What a filter leaves out of a merge, so that no reader takes that for what did not happen.
 *
 * It is told from the events, not from the filter's words. If whole threads or whole CPUs were left
 * out, the merge says so as a tracer would. Else it marks each class that lost some events.
 */
#pragma once

#include "query/run.h"

struct thinning;

struct thinning *thinning_create(struct query *query);
/* As pass_request.judged. */
void thinning_note(void *thinning, const struct event *event, bool is_kept);
/* Gives the timeline's sources the coverage of the merge, for its writer to describe. */
void thinning_mark_sources(struct thinning *thinning);
/* Takes those marks off again, since the sources may be read once more. */
void thinning_destroy(struct thinning *thinning);
