/* From paths and addresses to a live timeline, if that is what they come to. */
#pragma once

#include "live/pipes.h"
#include "open/inputs.h"
#include "record/record.h"
#include "timeline/live.h"

struct live_request {
	bool is_local;		      /* --live: this machine is the first source. */
	bool follows_pipes;	      /* If they turn out to be live. */
	struct record_options record; /* For that, and for ssh://. */
	struct relay_options relay;
	int64_t max_delay; /* Or negative. */
	/* If set, the feeds keep what they give in a new folder whose name begins so. */
	const char *keep_beside;
	void (*tell)(void *context, const struct note *note);
	void *listener;
};

/* Starts zeroed, and must not move. */
struct live_inputs {
	struct feed_queue *queue; /* NULL if nothing is live. */
	char *parts_folder;
	string_list parts, names; /* Once finished: what was kept, and its source's name. */
	bool parts_are_merged;	  /* So that they may go. */

	struct inputs_request request;
	struct live_request live;
	pipe_list pipes;
	string_list symbol_paths;
	struct arena arena;
};

/* The first that can only be live, or NULL. */
const char *find_live_address(const char *const *paths, size_t count);

/*
 * As inputs_open(), to which it leaves what is not live. From here until live_inputs_finish(),
 * or for as long as there are parts, Ctrl-C only ends the feeds. Close both even if this fails:
 * first @inputs, then @live.
 */
MUST_CHECK struct error *live_inputs_open(struct live_inputs *live, struct inputs *inputs,
					  const struct inputs_request *request,
					  const struct live_request *live_request);
/* Ends the feeds, and lists in live.parts what they kept. */
void live_inputs_finish(struct live_inputs *live, struct inputs *inputs);
/* Once they are written elsewhere. Otherwise they outlast the process. */
void live_inputs_remove_parts(struct live_inputs *live);
void live_inputs_close(struct live_inputs *live);
