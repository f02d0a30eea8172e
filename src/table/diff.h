/* What changed between two runs of one analysis. */
#pragma once

#include "table/result.h"

struct diff_side {
	const char *path;
	struct result *result;
	int64_t duration; /* Of the recording, within the window; 0 if its events have no time. */
};

/* Fails if the analysis's rows have no counts and percentiles. */
MUST_CHECK struct error *diff_results(const struct diff_side *good, const struct diff_side *bad,
				      struct result *result);
