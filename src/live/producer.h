/* A feed whose pipe is written by a child process, which has another pipe for its messages. */
#pragma once

#include <sys/types.h>

#include "formats/live.h"

enum producer_pipe {
	PRODUCER_LIFELINE, /* To the child, which stops when this is closed. */
	PRODUCER_EVENTS,
	PRODUCER_MESSAGES,
	PRODUCER_PIPES,
};

struct producer {
	struct feed feed;
	const struct open_options *open;
	const char *message_prefix; /* Goes before its messages, or NULL. */
	pid_t child;
	int ours[PRODUCER_PIPES], theirs[PRODUCER_PIPES]; /* The ends; -1 once closed. */
	struct buffer messages; /* Read from the child, but not yet forwarded. */
	int64_t last_message_at;
	int status; /* As a shell gives it, once the child has ended. */
};

/* The rest of @producer is zero. Free it even if this fails. */
MUST_CHECK struct error *producer_open_pipes(struct producer *producer);
void producer_close_ends(int ends[static PRODUCER_PIPES]);
/* Follows the child until it ends, or ends it. If it fails, its last message is the error. */
MUST_CHECK struct error *producer_follow(struct producer *producer);
/* Ends the child if it is still there. */
void producer_free(struct producer *producer);
