/* Writing a query's events as a trace, in any format: "weft merge", and the library's writer. */
#pragma once

#include "analysis/analysis.h"
#include "export/permissions.h"
#include "export/staging.h"

struct output {
	const char *path;
	const char *format_name; /* NULL for CTF. */
	bool force, split;
	const struct analysis_options *analysis; /* For its spans and its match. */

	/* The rest starts zeroed. */
	const struct output_format *format;
	struct permissions permissions;
	struct staging staging;
	struct interruption interruption;
};

bool is_output_format(const char *name);

/*
 * Refuses what it can without reading anything. @inputs are paths that must not be replaced, and
 * the output will be no more readable than they are.
 */
MUST_CHECK struct error *output_check(struct output *output, const string_list *inputs);
/* Call output_check() first. If this fails, nothing is left behind. */
MUST_CHECK struct error *output_write(struct output *output, struct query *query,
				      struct interruption interruption);
void output_free(struct output *output);
