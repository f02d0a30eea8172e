/*
 * For work that takes a long time: a line on the terminal that shows progress, and a way to stop.
 */
#pragma once

#include <stdbool.h>

#include "base/error.h"

struct progress {
	int64_t next_ns; /* When to draw next. */
	bool is_shown;
};

/* These do nothing if @progress is NULL. Nothing is due in the first half second. */
bool progress_is_due(struct progress *progress);
void progress_show(struct progress *progress, const char *work, double fraction);
void progress_clear(struct progress *progress);

/* The work calls @check regularly. If that returns an error, the work stops and returns it. */
struct interruption {
	struct error *(*check)(const void *context);
	const void *context;
};
