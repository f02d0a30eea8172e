/* What the command writes to standard error. */
#pragma once

#include "timeline/timeline.h"

/* Writes "weft: KIND: MESSAGE". @kind may be NULL. */
void complain(const char *kind, const char *message);
/* Writes a note in the same way, and returns whether it is about damage. */
bool report_note(const struct note *note);
