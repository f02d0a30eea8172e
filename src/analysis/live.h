/*
 * Runs an analysis on a live timeline. It shows slow measurements as they end, a table for each
 * interval, and at the end the result of the whole run.
 *
 * A duration counts in the interval in which it ends. Run time is cut at the intervals' ends, so
 * that a thread that never leaves its CPU shows in each.
 */
#pragma once

#include "analysis/analysis.h"

struct live_output {
	int64_t interval;	  /* 0 to show only the final result. */
	bool shows_last_interval; /* Although the end of the input cuts it short. */
	bool streams_slow;	  /* If false, slow measurements wait for the final result. */
	/*
	 * Gets the table "slow" with those that are new, and, if @range is not empty, the table
	 * "rows" for that interval. An error ends the analysis.
	 */
	struct error *(*show)(void *context, struct result *result, struct time_range range);
	void *context;
};

/* As analyses_run(), for one analysis that has an aggregator. */
void analysis_follow(struct query *query, struct analysis_job *job,
		     const struct live_output *output);
