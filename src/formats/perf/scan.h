/* The scan of one segment of a part. Segments are scanned on any thread, and joined in order. */
#pragma once

#include "formats/perf/gaps.h"

/* Of a piece of off-CPU totals, until the time of the last event is known. */
#define TIME_OF_TOTALS TIME_MAX

struct perf_scan {
	_Alignas(CACHE_LINE_SIZE) struct job job;
	const struct perf *perf;
	struct perf_region region;
	uint32_t region_index;
	/* The segment has the records that start in this range. */
	uint64_t begin, end;
	/*
	 * Where records start is only known from the segment before, so a scan that runs ahead
	 * looks for a likely place. The guess was right if @first is that segment's @next.
	 */
	bool must_guess;

	uint64_t first, next;
	VECTOR(struct perf_extent) extents;
	VECTOR(struct perf_gap) damage; /* Only where it is in the file. */
	VECTOR(struct perf_cpu_run) cpu_runs;
	bool may_extend_run; /* No damage and no kept record follows the last one. */
	VECTOR(struct deferred_callchain) callchains;
	/* Records for the joining thread, each after its offset. */
	struct buffer kept;
	uint64_t unknown_records;
	bool has_guest_samples;

	uint8_t *window;
	uint64_t window_offset;
	size_t window_size;
};

void scan_run(struct job *job);
void scan_free(struct perf_scan *scan);
