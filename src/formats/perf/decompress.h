/*
 * With perf record -z, the compressed records of a file form one zstd stream of ordinary records.
 * These are decompressed into a temporary file, which becomes another region.
 */
#pragma once

#include <zstd.h>

#include "formats/perf/perf.h"

/* A zeroed one has seen no compressed record. */
struct perf_decompressor {
	/* If set, this consumes @pending as it arrives, and no file is made. */
	struct error *(*take)(struct perf_decompressor *decompressor);
	struct perf_region region;
	ZSTD_DCtx *context;
	struct buffer pending; /* Not yet in the file. */
	uint64_t input_size;
	bool has_failed; /* Nothing more can be decompressed. */
};

/*
 * Decompresses one record. Corrupt data is noted as damage, unless @source is NULL. Fails if the
 * temporary file cannot be written, or the data is past the limits.
 */
MUST_CHECK struct error *decompressor_add(struct perf_decompressor *decompressor,
					  struct source *source, const char *path,
					  struct bytes record);
/* Completes expansion->part, whose file, if any, is then the caller's. Frees the rest. */
MUST_CHECK struct error *decompressor_finish(struct perf_decompressor *decompressor);
/* Stops for good. After missing input, zstd would decompress from the wrong history. */
void decompressor_fail(struct perf_decompressor *decompressor);
