/* What the scan, the cursors and a live follower all ask of a record. */
#pragma once

#include "formats/perf/perf.h"

/* For loops that are compiled once for each byte order. */
#define SPECIALIZED static inline __attribute__((always_inline))

/* Each record's place depends on the one before, so a cache miss would stall the whole walk. */
#define PREFETCH_DISTANCE 512

/* When and where a record was made. What perf made up itself has the time 0. */
struct stamp {
	int64_t time;
	int32_t cpu, pid, tid;
	uint32_t body_size; /* Of the record without its trailer. */
};

SPECIALIZED const struct attribute *attribute_with_id(const struct perf *perf, uint64_t id)
{
	if (likely(id - perf->first_id < perf->attributes_in_row.count))
		return perf->attributes_in_row.items[id - perf->first_id];
	return map_get(&perf->attributes_by_id, id);
}

/* NULL if the sample is too short for its attribute, or has none. */
SPECIALIZED const struct attribute *sample_attribute(const struct perf *perf, const uint8_t *record,
						     uint32_t size, bool swapped)
{
	if (unlikely(perf->sample_id && size < perf->sample_id + 8U))
		return NULL;
	const struct attribute *attribute =
		perf->sample_id ? attribute_with_id(perf, load64(record + perf->sample_id, swapped))
				: perf->attributes.items[0];

	return likely(attribute && size >= attribute->sample.size) ? attribute : NULL;
}

SPECIALIZED int64_t sample_time(const struct attribute *attribute, const uint8_t *record,
				bool swapped)
{
	return attribute->sample.time ? (int64_t)load64(record + attribute->sample.time, swapped)
				      : 0;
}

SPECIALIZED int32_t sample_cpu(const struct attribute *attribute, const uint8_t *record,
			       bool swapped)
{
	return attribute->sample.cpu ? (int32_t)load32(record + attribute->sample.cpu, swapped)
				     : NO_ID;
}

/* Of SHAPE_RAW, whose fixed part ends with the raw data's size. */
SPECIALIZED uint32_t sample_raw_size(const struct attribute *attribute, const uint8_t *record,
				     bool swapped)
{
	return load32(record + attribute->sample.size - 4, swapped);
}

static inline bool is_compressed_type(uint32_t type)
{
	return type == RECORD_COMPRESSED || type == RECORD_COMPRESSED2;
}

static inline bool record_is_of_guest(const uint8_t *record, bool swapped)
{
	return (record_misc(record, swapped) & PERF_RECORD_MISC_CPUMODE_MASK) >=
	       PERF_RECORD_MISC_GUEST_KERNEL;
}

/* Of a record of the kernel's other than a sample, at least perf_side_min_size() long. */
struct stamp perf_side_stamp(const struct perf *perf, const uint8_t *record);

/* The time of the last record, for each CPU after NO_ID; 0 where there was none. */
typedef VECTOR(int64_t) cpu_times;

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

/* A ring that was still full when the recording ended, at @time, never reported its loss. */
static inline struct hole unreported_loss(int64_t time, uint64_t events)
{
	return (struct hole){ .begin = time, .end = time, .cpu = NO_ID, .events = events };
}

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
