/*
 * Tracing data: copies of files from tracefs and /proc, one after the other. It is the head of a
 * version 6 trace.dat, and a feature of perf.data. Version 7 keeps the same parts in sections.
 */
#pragma once

#include "formats/tracepoint/tracepoint.h"

#define TRACING_MAGIC "\027\010Dtracing"
#define TRACING_MAGIC_SIZE (sizeof(TRACING_MAGIC) - 1)

struct tracing_signature {
	const char *version;
	uint8_t long_size; /* The recorder's, which the kernel's may exceed. */
	uint32_t page_size;
};

/* Each function steps over its part of @data, and leaves data->overrun for the caller to check. */

/* Also sets the byte order of @data. False if the magic number is wrong. */
bool tracing_read_signature(struct bytes *data, struct tracing_signature *signature);
/* The descriptions of a page and of a record. Returns the size of the kernel's long, or 0. */
uint8_t tracing_read_headers(struct bytes *data);
/* Read one system's formats, and those of all but ftrace. With no @tracepoints, only skip. */
void tracing_read_system(struct bytes *data, const char *system, struct tracepoints *tracepoints,
			 struct source *source);
void tracing_read_systems(struct bytes *data, struct tracepoints *tracepoints,
			  struct source *source);
