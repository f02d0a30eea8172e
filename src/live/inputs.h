/* Opens inputs that may be live: this machine, ssh:// and net:// addresses, and pipes. */
#pragma once

#include "live/pipes.h"
#include "open/inputs.h"
#include "record/record.h"
#include "timeline/live.h"

struct live_request {
	bool is_local;		      /* --live: this machine is the first source. */
	bool follows_pipes;	      /* Follow pipes, if they turn out to be live. */
	struct record_options record; /* For --live and ssh://. */
	struct relay_options relay;
	int64_t max_delay; /* Or negative. */
	/* If set, each feed saves its events as a part, in a new folder named with this prefix. */
	const char *keep_beside;
	void (*tell)(void *context, const struct note *note);
	void *listener;
};

/* Starts zeroed, and must not move. */
struct live_inputs {
	struct feed_queue *queue; /* NULL if nothing is live. */
	char *parts_folder;
	string_list parts, names; /* Once finished: each part's path, and its source's name. */
	bool parts_are_merged;	  /* They can then be removed. */

	struct inputs_request request;
	struct live_request settings;
	pipe_list pipes;
	string_list symbol_paths;
	struct arena arena;
};

bool is_ssh_url(const char *path);
/* The first path that is a relay or ssh:// address, or NULL. */
const char *find_live_address(const char *const *paths, size_t count);

/*
 * As inputs_open(), to which it leaves what is not live. From here until live_inputs_finish(),
 * or for as long as there are parts, Ctrl-C only ends the feeds. Close both even if this fails:
 * first @inputs, then @live.
 */
MUST_CHECK struct error *live_inputs_open(struct live_inputs *live, struct inputs *inputs,
					  const struct inputs_request *request,
					  const struct live_request *live_request);
/* Ends the feeds, and lists the parts that they saved in live.parts. */
void live_inputs_finish(struct live_inputs *live, struct inputs *inputs);
/* Call it once the parts have been merged. Otherwise they stay on disk. */
void live_inputs_remove_parts(struct live_inputs *live);
void live_inputs_close(struct live_inputs *live);
