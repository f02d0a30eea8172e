/*
 * Counts the traces that came and went between two requests for new streams. A relay numbers all
 * its traces in order, so these are the numbers that are never offered.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Zeroed, it has seen nothing. Numbers may be offered out of order, so each is judged later. */
struct missed_traces {
	uint64_t closed, due, highest;	 /* Bounds of two ranges of numbers. */
	uint64_t due_count, newer_count; /* How many of each were offered. */
	int64_t due_at;
};

void missed_note_offer(struct missed_traces *missed, uint64_t trace_id);
/* For when a session that is not followed may have taken numbers. */
void missed_reset(struct missed_traces *missed);
/* How many were missed in the older range, which is then forgotten. */
uint64_t missed_close_range(struct missed_traces *missed);
