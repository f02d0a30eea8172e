/* The first look at a recording: every analysis in one pass, and what stands out in them. */
#pragma once

#include "query/run.h"
#include "table/result.h"

/* What one screen holds. */
#define SHOWN_FINDINGS 6

struct report_options {
	const char *arguments; /* The traces and their options, as a shell takes them. */
	size_t limit;	       /* Of findings; 0 for all. */
	bool has_plots;	       /* Adds the table "activity". */
};

/* Fills the lead, and the tables "sources" and "findings". */
void report_run(struct query *query, const struct report_options *options, struct result *result);
