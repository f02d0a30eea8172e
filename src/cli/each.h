/* --each and --partial: a command's result for each trace alone, and those merged. */
#pragma once

#include "cli/command.h"

static inline bool wants_partials(const struct options *options)
{
	return options->each || options->partial || options->trace_name || options->findings ||
	       options->each_timeout != NOT_GIVEN;
}

/* In place of @command's own run(), if it wants_partials(). */
MUST_CHECK struct error *run_with_partials(struct session *session, const struct command *command);
