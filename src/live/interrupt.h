/* Ctrl-C, SIGTERM and SIGHUP end the feeds, so that the command finishes as at a file's end. */
#pragma once

#include "base/progress.h"
#include "event/feed_queue.h"

/*
 * A second signal, at least a second after the first, ends the process. If there is a
 * @parts_folder, a message then names it, and SIGPIPE also just ends the feeds.
 */
void interrupts_install(struct feed_queue *queue, const char *parts_folder);
/*
 * From now on a second signal only makes the returned check fail, so that the caller can clean up.
 */
struct interruption interrupts_defer(void);
/* Restores the earlier handlers, and returns whether there was a SIGPIPE. */
bool interrupts_restore(void);
