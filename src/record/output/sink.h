/* Where a recording goes. It is a set of files, to which things are only ever appended, whole. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/vector.h"

/* The streams follow these. */
enum {
	FILE_MANIFEST,
	FILE_SYMBOLS,
	FILE_METADATA,
	FILE_JOURNAL,
	FIRST_STREAM_FILE,
};

/* The files of a recording, and what those that are not streams hold before the first event. */
struct trace_files {
	string_list names; /* Relative to the trace's folder. */
	struct buffer preambles[FIRST_STREAM_FILE];
};

struct sink {
	struct error *(*append)(struct sink *sink, uint32_t file, const void *data, size_t size);
	/* All that happened up to @time has been appended. May be NULL. */
	struct error *(*end_round)(struct sink *sink, int64_t time);
	/* Frees it. */
	struct error *(*close)(struct sink *sink);
};

/*
 * Makes the files in @folder, which is empty. With @is_guarded, a second process waits for this one
 * to end, and cuts off what SIGKILL may have left of a last packet.
 */
MUST_CHECK struct error *folder_sink_open(const char *folder, const char *shown_as,
					  const struct trace_files *files, bool is_guarded,
					  struct sink **sink);
/* Writes the frames of formats/stream. */
MUST_CHECK struct error *pipe_sink_open(int descriptor, const struct trace_files *files,
					struct sink **sink);

/* Returns @error, or else the failure to close. @sink may be NULL. */
static inline MUST_CHECK struct error *sink_close(struct sink *sink, struct error *error)
{
	return error_first(error, sink ? sink->close(sink) : NULL);
}
