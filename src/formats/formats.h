/* Every format. */
#pragma once

#include "formats/format.h"

extern const struct format ctf_format, ftrace_text_format, gdb_format, log_format, merged_format,
	perf_format, stream_format, tracedat_format, xen_format;
