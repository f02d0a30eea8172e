/*
 * Counts the traces that came and went between two requests for new streams. A relay numbers all
 * its traces in order, so these are the numbers that are never offered.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Starts zeroed. Ids may be offered out of order, so each range is counted one period later. */
struct missed_traces {
	/* The older range of ids ends at @due, the newer at @highest. */
	uint64_t closed, due, highest;
	uint64_t due_count, newer_count; /* How many of each were offered. */
	int64_t due_at;
};

void missed_note_offer(struct missed_traces *missed, uint64_t trace_id);
/* Forgets both ranges, since a session that is not followed may have taken some ids. */
void missed_reset(struct missed_traces *missed);
/* Returns how many ids of the older range were never offered, and starts a new range. */
uint64_t missed_close_range(struct missed_traces *missed);
