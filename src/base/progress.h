/* A line on the terminal that shows how far long work has come. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct progress {
	int64_t next_ns; /* When to draw next. */
	bool is_shown;
};

/* These do nothing if @progress is NULL. Nothing is due in the first half second. */
bool progress_is_due(struct progress *progress);
void progress_show(struct progress *progress, const char *work, double fraction);
void progress_clear(struct progress *progress);
