/*
 * Feeds from a recorder that Weft starts: on this machine, or on another through ssh.
 *
 * Of @options they take what to record, and not where to write. Both structures outlive the feed.
 */
#pragma once

#include "formats/live.h"
#include "record/record.h"

/* It forks, so it must be called before any thread starts. Recording begins when the feed runs. */
MUST_CHECK struct error *local_feed_create(const struct record_options *options,
					   const struct open_options *open, struct feed **feed);
/* ssh://[USER@]HOST[:PORT]. It only parses @url; the feed connects when it runs. */
MUST_CHECK struct error *ssh_feed_create(const char *url, const struct record_options *options,
					 const struct open_options *open, struct feed **feed);
