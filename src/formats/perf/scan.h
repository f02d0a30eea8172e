/* The scan of one segment of a part. Segments are scanned on any thread, and joined in order. */
#pragma once

#include "formats/perf/perf.h"

/* The time of the last record, for each CPU after NO_ID; 0 where there was none. */
typedef VECTOR(int64_t) cpu_times;

/* The begin of a hole that depends on earlier segments. */
#define BEGIN_UNKNOWN 0

struct scan {
	_Alignas(CACHE_LINE_SIZE) struct job job;
	const struct perf *perf;
	struct part part;
	uint32_t part_index;
	/* The segment has the records that start in this range. */
	uint64_t begin, end;
	/*
	 * Where records start is only known from the segment before, so a scan that runs ahead
	 * looks for a likely place. The guess was right if @first is that segment's @next.
	 */
	bool must_guess;

	uint64_t first, next;
	VECTOR(struct piece) pieces;
	VECTOR(struct hole) holes;
	/* Records for the joining thread, each after its offset. */
	struct buffer kept;
	cpu_times last_by_cpu;
	int64_t last_time;	/* Of the last record that has one. */
	uint64_t declared_lost; /* The totals that perf adds at the end. */
	uint64_t unknown_records;
	bool has_guest_samples;

	uint8_t *window;
	uint64_t window_offset;
	size_t window_size;
};

void scan_run(struct job *job);
void scan_free(struct scan *scan);

/* The fault of a record that may only have yet to come. */
extern const char perf_cut_short[];

/* What is wrong with the record at the start of @bytes, or NULL. */
const char *perf_find_fault(const struct perf *perf, struct bytes bytes);
/* Whether sound records seem to start there. */
bool perf_is_in_step(const struct perf *perf, struct bytes bytes);
/* Two types of record are followed by data that their size does not count. */
uint64_t perf_appendix_size(struct bytes record);
/* Whether the user should hear that such a record was stepped over. */
bool perf_is_unknown_type(uint32_t type);
/* The hole ends at TIME_MIN if the record tells of none. One of perf's totals adds to @declared. */
struct hole perf_read_loss(const struct perf *perf, struct bytes record, cpu_times *last_by_cpu,
			   uint64_t *declared);

/* Records without a CPU do not tell whose ring the one before was from. */
static inline int64_t loss_begin(int64_t begin, int64_t end)
{
	return end && (!begin || begin > end) ? end : begin;
}

static inline int64_t *cpu_time(cpu_times *times, int32_t cpu)
{
	while (unlikely((size_t)(cpu + 1) >= times->count))
		vector_add(times);
	return &times->items[cpu + 1];
}
