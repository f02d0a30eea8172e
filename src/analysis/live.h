/*
 * An analysis of a live timeline: slow ones as they end, a table for each interval, and at the end
 * the result of all.
 *
 * A duration counts in the interval in which it ends. Run time is cut at the intervals' ends, so
 * that a thread that never leaves its CPU shows in each.
 */
#pragma once

#include "analysis/analysis.h"

struct live_output {
	int64_t interval;	  /* 0 for no tables but the last. */
	bool shows_last_interval; /* Which the end cuts short. */
	bool streams_slow;	  /* Or they are kept for the last result. */
	/*
	 * Gets the table "slow" with those that are new, and, if @range is not empty, the table
	 * "rows" for that interval. An error ends the analysis.
	 */
	struct error *(*show)(void *context, struct result *result, struct time_range range);
	void *context;
};

/* As analyses_run(), for one that has an aggregator. */
void analysis_follow(struct query *query, struct analysis_run *run,
		     const struct live_output *following);
