/* Counts of events: by class, by CPU, and over time. */
#pragma once

#include "query/pass.h"

#define CENSUS_PERIODS 120

struct extent {
	uint64_t count;
	int64_t first, last;
};

typedef VECTOR(struct extent) extent_list;

struct census {
	const struct timeline *timeline;
	uint64_t *counts; /* By slot. */
	/* By trace, then by CPU plus one, so that events of no CPU have a place. */
	extent_list *cpus;
	/* Set these two to count over time as well. */
	int64_t origin, period_ns;
	uint64_t periods[CENSUS_PERIODS];
};

struct trace_summary {
	uint64_t events, cpus;
	struct time_range range, common; /* Of any CPU, and of all of them. */
};

void census_init(struct census *census, const struct timeline *timeline);
void census_free(struct census *census);
/* Runs a pass that gives events, and counts them. */
void census_take(struct census *census, struct query *query, struct pass_request request);
struct trace_summary census_summarize(const struct census *census, const struct trace *trace);
