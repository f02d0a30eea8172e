/* Counts of events: by class, by CPU, and over time. */
#pragma once

#include "query/run.h"

#define COUNTED_PERIODS 120

struct cpu_extent {
	uint64_t count;
	int64_t first, last;
};

typedef VECTOR(struct cpu_extent) extent_list;

struct event_counts {
	const struct timeline *timeline;
	uint64_t *counts; /* By slot. */
	/* By trace, then by CPU plus one, so that events of no CPU have a place. */
	extent_list *cpus;
	/* Set these two to count over time as well. */
	int64_t origin, period_ns;
	uint64_t periods[COUNTED_PERIODS];
};

struct trace_summary {
	uint64_t events, cpus;
	struct time_range range, common; /* Of any CPU, and of all of them. */
};

void event_counts_init(struct event_counts *counted, const struct timeline *timeline);
void event_counts_free(struct event_counts *counted);
/* Reads all of a @run that gives events, and counts them. */
void event_counts_take(struct event_counts *counted, struct run *run);
struct trace_summary event_counts_summarize(const struct event_counts *counted,
					    const struct trace *trace);
