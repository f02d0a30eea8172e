/* The user's window of time. */
#pragma once

#include "timeline/timeline.h"

/* As typed, or NULL. */
struct window_options {
	const char *begin, *end, *length;
};

MUST_CHECK struct error *window_resolve(struct timeline *timeline,
					const struct window_options *options,
					struct time_range *window);
