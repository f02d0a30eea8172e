/* Prints a query's events. The pool formats slices; they are written in order. */
#pragma once

#include "export/event_text.h"
#include "export/output_form.h"
#include "query/run.h"

struct print_options {
	enum output_form form;
	struct time_style time;
	bool internal;	/* Bookkeeping records and gaps too. */
	uint64_t limit; /* Of events; 0 for none. */
};

MUST_CHECK struct error *print_events(struct query *query, const struct print_options *options,
				      int descriptor);
