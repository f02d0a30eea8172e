/* The screen of weft top: one loop that reads a slice, takes the keys, and draws when it must. */
#pragma once

#include "analysis/top/top.h"
#include "top/terminal.h"

/* Standard output and error that were held back while the screen was up. Starts zeroed. */
struct messages {
	struct buffer text; /* The last lines. */
	bool has_dropped;
};

/* Adds what was written to the diverted descriptors. Returns whether there was any. */
bool messages_collect(struct messages *messages, struct terminal *terminal);

/* Runs until the user quits, or the input ends with no usable event. @sort may be NULL. */
MUST_CHECK struct error *screen_run(struct top *top, struct terminal *terminal,
				    struct messages *messages, const char *sort);
