/* The variables that say what to trace and how, for a program and for the recorder alike. */
#pragma once

#include <stdbool.h>

#include "formats/tracer/layout.h"

/* Fills in all but the folder. Returns NULL, or what is wrong with a variable. */
const char *weft_request_read(struct trace_request *request, enum when_full usual);
/* Whether someone holds flock() on @path. Safe in a signal handler. */
bool weft_is_locked(const char *path);
void weft_switch_all(struct switchboard *board, enum event_switch to);
