/* The feeds: live input, by where it comes from. */
#pragma once

#include "event/feed.h"
#include "formats/format.h"

/* Whether input that begins with @head is of a kind that can be followed. */
bool pipe_can_be_followed(const uint8_t *head, size_t size);
/* Weft's pipe form, perf's, or ftrace's text. The feed closes the descriptor and the file. */
struct feed *pipe_feed_create(const struct live_pipe *pipe);
/*
 * Runs a pipe's feed, for callers that own the pipe. It closes nothing. @tend may be NULL, and is
 * otherwise called several times a second.
 */
MUST_CHECK struct error *pipe_follow(struct feed *feed, const struct live_pipe *pipe,
				     void (*tend)(struct feed *feed, bool is_stopping));

struct relay_options {
	bool from_start; /* Rather than from now. */
};

/* net://HOST[:PORT]/host/NAME/SESSION. It only parses @url; the feed connects when it runs. */
MUST_CHECK struct error *relay_feed_create(const char *url, const struct relay_options *options,
					   struct feed **feed);
