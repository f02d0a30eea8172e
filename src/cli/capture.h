/* A command's live sources: checking their options, starting them, and saving what they give. */
#pragma once

#include "cli/recording_plan.h"
#include "live/inputs.h"

struct capture {
	const struct options *options;
	struct inputs *inputs; /* Where the timeline goes. */
	bool follows;	       /* The command can read a live timeline as it arrives. */
	const char *presets;   /* What the command needs recorded, or NULL. */

	/* The rest starts zeroed. */
	struct live_inputs live;
	struct recording_plan plan;
	bool has_saved, was_damaged;
	/* If set, this gets the notes of live sources, in place of standard error. */
	void (*on_note)(void *listener, const struct note *note);
	void *listener;
};

/*
 * Opens recorded and live inputs alike. For a command that does not follow, it waits until the live
 * sources end, and then opens what they gave.
 */
MUST_CHECK struct error *capture_open(struct capture *capture,
				      const struct inputs_request *request);
/* Stops the live sources, and carries out --save. It may be called again, or on a zeroed one. */
MUST_CHECK struct error *capture_finish(struct capture *capture);
/* Call it after the inputs have been closed. */
void capture_close(struct capture *capture);
