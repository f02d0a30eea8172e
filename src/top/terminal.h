/* Taking the terminal over, and giving it back whatever happens. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "base/buffer.h"
#include "base/error.h"

/* Starts zeroed. */
struct terminal {
	struct screen *curses;
	FILE *input, *output;
	bool is_diverted;
	int saved[3]; /* The standard descriptors, or -1 for one that was left alone. */
	int diverted_file;
	off_t taken;
};

/*
 * Until terminal_close(), what this process or a child writes to standard output or error is kept
 * off the screen, and no child reads the user's keys.
 */
MUST_CHECK struct error *terminal_divert(struct terminal *terminal);
/* Adds what has been written since the last call. */
void terminal_take_diverted(struct terminal *terminal, struct buffer *out);

MUST_CHECK struct error *terminal_open(struct terminal *terminal);
/* Ends curses. The descriptors stay diverted. */
void terminal_leave(struct terminal *terminal);
void terminal_close(struct terminal *terminal);

enum {
	NO_KEY = -1,
	KEY_ENDED = -2,	       /* A signal says to stop, or the terminal has gone. */
	KEY_SPECIAL = 1 << 24, /* Added to the codes of curses, which overlap with characters. */
};

/* A character, or one of the above. Ctrl-Z is dealt with here. */
int terminal_key(struct terminal *terminal, int timeout_ms);
