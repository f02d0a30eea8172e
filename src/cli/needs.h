/* What a command has the recorder record, for --live and ssh://. */
#pragma once

#include "cli/options.h"

/* A zeroed one is empty. */
struct needs {
	struct record_options record; /* It borrows from the options and from the rest. */
	struct filter_options filter; /* The user's, less a -p that only says what to record. */
	string_list events, presets;
	struct arena arena;
};

/* @presets is what the command always needs, or NULL if the events are the user's to name. */
void needs_find(struct needs *needs, const struct options *options, const char *presets);
void needs_free(struct needs *needs);
