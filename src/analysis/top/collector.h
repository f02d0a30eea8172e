/*
 * The observer that fills frames.
 *
 * The model tells of a run or a wait only as it ends, and only then decides whether to believe it.
 * So as a frame closes, what is still going on is entered on trust. If the end says otherwise, the
 * frames that are still kept are amended. What is counted goes to the frame in which it ends.
 */
#pragma once

#include "analysis/analysis.h"
#include "analysis/top/history.h"
#include "model/block/requests.h"

/* What a machine's events have been seen to tell. */
enum sight {
	SEES_SWITCHES = 1 << 0,
	SEES_CALLS = 1 << 1,
	SEES_RESULTS = 1 << 2,
	SEES_EXITS = 1 << 3,
	SEES_REQUESTS = 1 << 4,
};

struct top_collector {
	struct analysis analysis;
	struct top_history *history;
	struct time_range range; /* That the frames tile. */
	int64_t interval;
	struct top_frame
		*open;	  /* NULL after the last, or after the last for which there was room. */
	int64_t boundary; /* When it closes. */
	int64_t gaps_until;
	uint8_t *sights; /* By machine. */
	struct block_requests requests;
};

/* Makes a model, and observes it. */
void collector_begin(struct top_collector *collector, struct query *query,
		     struct top_history *history, struct time_range range, int64_t interval);
/* Between events: closes the frames that end at or before @time. */
void collector_reach(struct top_collector *collector, int64_t time);
/* Before the model finishes: nothing after @time was recorded. */
void collector_limit(struct top_collector *collector, int64_t time);
/* After it has. */
void collector_finish(struct top_collector *collector);
void collector_free(struct top_collector *collector);
