/* Tracepoint formats for a recording that has lost its own: --event-formats. */
#pragma once

#include "formats/tracepoint/tracepoint.h"

/* Reads the formats in a tracefs folder, or a copy of one, or in a trace.dat file. */
MUST_CHECK struct error *tracepoints_borrow(struct tracepoints *tracepoints, struct source *source,
					    const char *path);
