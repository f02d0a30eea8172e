/* The scan of one segment of a region. Segments are scanned on any thread, and joined in order. */
#pragma once

#include "formats/perf/gaps.h"

/* The time of an extent of off-CPU totals, until the last event's time is known. */
#define TIME_OF_TOTALS TIME_MAX

struct perf_scan {
	_Alignas(CACHE_LINE_SIZE) struct job job;
	const struct perf *perf;
	struct perf_region region;
	uint32_t region_index;
	/* The segment has the records that start in this range. */
	uint64_t begin, end;
	/*
	 * Only the previous segment shows where this one's first record starts, so a parallel scan
	 * guesses. The guess was right if @first equals that segment's @next.
	 */
	bool must_guess;

	uint64_t first, next;
	VECTOR(struct perf_extent) extents;
	VECTOR(struct perf_gap) damage; /* Only the offsets and sizes are set. */
	VECTOR(struct perf_cpu_run) cpu_runs;
	bool may_extend_run; /* No damage or kept record follows the last run. */
	VECTOR(struct deferred_callchain) callchains;
	/* Records for the indexer to handle in order, each preceded by its offset. */
	struct buffer kept;
	uint64_t unknown_records;
	bool has_guest_samples;

	uint8_t *window;
	uint64_t window_offset;
	size_t window_size;
};

void scan_run(struct job *job);
void scan_free(struct perf_scan *scan);
