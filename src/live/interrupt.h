/* Ctrl-C, SIGTERM and SIGHUP end the feeds, so that the command finishes as at a file's end. */
#pragma once

#include "base/progress.h"
#include "event/feed_queue.h"

/*
 * A second one, a second or more later, ends the process. If there is a @parts_folder, it is named
 * then, and SIGPIPE too only ends the feeds.
 */
void interrupts_stop(struct feed_queue *queue, const char *parts_folder);
/* From now on the second one only makes this check fail, so that work can be cleared away. */
struct interruption interrupts_defer(void);
/* Returns whether there was a SIGPIPE. */
bool interrupts_restore(void);
