/* The user's window of time. */
#pragma once

#include "timeline/timeline.h"

/* As typed, or NULL. */
struct window_options {
	const char *begin, *end, *length;
};

/* Seconds on the timeline, "+1.5s" from its first event, "-2ms" from its last, or a date. */
MUST_CHECK struct error *parse_timeline_time(struct timeline *timeline, const char *text,
					     int64_t *time);
MUST_CHECK struct error *window_resolve(struct timeline *timeline,
					const struct window_options *options, struct span *window);
