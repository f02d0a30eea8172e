/* Showing a partial result, for weft combine and for --each. */
#pragma once

#include "analysis/partial/partial.h"
#include "cli/session.h"

/* Writes the partial itself or its tables, as the options ask, and sets the exit status. */
MUST_CHECK struct error *show_partial(struct session *session, struct partial *partial);
MUST_CHECK struct error *print_partial(const struct options *options, struct partial *partial);
/* Refuses --csv, --sort and --limit with --partial. */
MUST_CHECK struct error *check_partial_output(const struct options *options);
