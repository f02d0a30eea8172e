/*
 * What weft top shows: a timeline cut into frames, of which a limited number are kept.
 *
 * The caller says which frame it looks at, and calls top_read() while top_wants_input(). A recorded
 * timeline is read on, or again, to reach that frame; a live one is always read on.
 */
#pragma once

#include "analysis/top/collector.h"

#define DEFAULT_HISTORY_SIZE (16 << 20)

struct top {
	struct query *query;
	bool is_live;
	struct time_range range; /* For a live timeline, it ends with the window. */
	int64_t interval;
	struct top_history history;
	struct top_collector collector;
	struct run *run; /* NULL once the input has ended. */
	int64_t reached; /* How far a live merge has come. */
};

/* A negative @interval picks one. Close @top even if this fails. It must not move in memory. */
MUST_CHECK struct error *top_open(struct top *top, struct query *query, int64_t interval,
				  size_t history_size);
void top_close(struct top *top);

/* Says which frame is shown: its index, or NO_FOCUS for the latest. */
void top_set_focus(struct top *top, int64_t index);
bool top_wants_input(const struct top *top);
/* Reads one slice of events. On a live timeline that may take 50 ms. */
void top_read(struct top *top);
/* Fails if the input has ended, with no event of any use. */
MUST_CHECK struct error *top_check(const struct top *top);

/* The frames before this one are closed. */
static inline int64_t top_closed(const struct top *top)
{
	return top->history.end - !!top->collector.open;
}

/* NULL unless it is closed and kept. */
static inline const struct top_frame *top_frame(const struct top *top, int64_t index)
{
	return index < top_closed(top) ? history_frame(&top->history, index) : NULL;
}

/* The frames that can be reached. A live timeline has none at first: the last is then -1. */
int64_t top_first(const struct top *top);
int64_t top_last(const struct top *top);
