/* --each and --partial: a command's result for each trace alone, and those merged. */
#pragma once

#include "analysis/partial/partial.h"
#include "cli/command.h"

static inline bool wants_partials(const struct options *options)
{
	return options->each || options->partial || options->trace_name || options->findings ||
	       options->each_timeout != NOT_GIVEN;
}

/* In place of @command's own run(), if it wants_partials(). */
MUST_CHECK struct error *run_with_partials(struct session *session, const struct command *command);

/* Writes it or its tables, as the options ask, and sets the exit status. */
MUST_CHECK struct error *show_partial(struct session *session, struct partial *partial);
MUST_CHECK struct error *print_partial(const struct options *options, struct partial *partial);
/* A partial has every row, in one form. */
MUST_CHECK struct error *check_partial_output(const struct options *options);
