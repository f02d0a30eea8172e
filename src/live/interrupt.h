/* Ctrl-C, SIGTERM and SIGHUP end the feeds, so that the command finishes as at the end of a file.
 */
#pragma once

#include "event/exchange.h"

/* A second one, a second or more later, ends the process. */
void interrupts_stop(struct exchange *exchange);
void interrupts_restore(void);
