/* Works out what to record for a command that is given --live or ssh://. */
#pragma once

#include "cli/options.h"

/* A zeroed one is empty. */
struct recording_plan {
	struct record_options record; /* It borrows from the options and from the rest. */
	struct filter_options filter; /* The user's, less a -p that only says what to record. */
	string_list events, presets;
	struct arena arena;
};

/* @presets is what the command always needs, or NULL if the events are the user's to name. */
void recording_plan_make(struct recording_plan *plan, const struct options *options,
			 const char *presets);
void recording_plan_free(struct recording_plan *plan);
