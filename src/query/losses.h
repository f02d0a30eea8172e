/* Counts of the events that a trace lost or had damaged. */
#pragma once

#include "timeline/timeline.h"

/* What a trace turned out to lack, within the window. */
struct losses {
	uint64_t events, packets;
	uint64_t gaps, uncounted_gaps; /* Of loss. The second are those of unknown size. */
	uint64_t damaged_places;
	uint64_t late_events;
};

/* "2908 events, in 3 gaps", for the caller to free; or NULL if nothing was lost. */
char *describe_losses(const struct losses *losses);

/* Counts the gap, if it touches @window, and returns that. Damage is noted wherever it is met. */
bool count_losses(struct losses *losses, struct timeline *timeline, const struct event *event,
		  struct time_range window);
