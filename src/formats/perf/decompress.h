/*
 * perf record -z: the compressed records of one file are a single zstd stream, and what it holds
 * is ordinary records. They go to a temporary file, which becomes another part.
 */
#pragma once

#include <zstd.h>

#include "formats/perf/perf.h"

/* A zeroed one has seen no compressed record. */
struct perf_decompressor {
	/* If set, there is no file: this takes what it can of @pending, as soon as there is any. */
	struct error *(*take)(struct perf_decompressor *decompressor);
	struct perf_region region;
	ZSTD_DCtx *context;
	struct buffer pending; /* Not yet in the file. */
	uint64_t input_size;
	bool has_failed; /* The stream cannot be taken up again. */
};

/*
 * Notes spoiled data as damage, unless @source is NULL. Fails if the temporary file does, or the
 * data is past the limits.
 */
MUST_CHECK struct error *decompressor_add(struct perf_decompressor *decompressor,
					  struct source *source, const char *path,
					  struct bytes record);
/* Completes expansion->part, whose file, if any, is then the caller's. Frees the rest. */
MUST_CHECK struct error *decompressor_finish(struct perf_decompressor *decompressor);
/* Some of the input is missing. What follows would be decompressed from the wrong history. */
void decompressor_fail(struct perf_decompressor *decompressor);
