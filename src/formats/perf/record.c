#include "formats/perf/record.h"

enum {
	/* How many sound records in a row show that we are in step. */
	RECORDS_IN_STEP = 3,
	/* Android's simpleperf numbers its own records from here. */
	FIRST_SIMPLEPERF_RECORD = 1 << 15,
};

const char perf_cut_short[] = "the last record is cut short";

static bool is_known_type(uint32_t type)
{
	return (type && type <= RECORD_LAST_OF_KERNEL) ||
	       (type >= RECORD_ATTR && type <= RECORD_LAST_OF_PERF);
}

/* Whether all that can be checked cheaply is right. */
static bool is_sound_sample(const struct perf *perf, const uint8_t *record, uint32_t size)
{
	bool swapped = perf->swapped;
	const struct attribute *attribute = sample_attribute(perf, record, size, swapped);

	if (!attribute)
		return false;
	uint64_t used = attribute->sample.size;

	if (attribute->shape == SHAPE_RAW)
		used += sample_raw_size(attribute, record, swapped);
	return (size - used < 8 || attribute->shape == SHAPE_VARIABLE) &&
	       sample_time(attribute, record, swapped) >= 0 &&
	       (uint32_t)sample_cpu(attribute, record, swapped) + 1 <= MAX_CPUS;
}

const char *perf_find_fault(const struct perf *perf, struct bytes bytes)
{
	if (bytes.size < RECORD_HEADER_SIZE)
		return perf_cut_short;
	uint32_t type = record_type(bytes.data, bytes.swapped);
	uint32_t size = record_size(bytes.data, bytes.swapped);

	if (!type || (type & ~FIRST_SIMPLEPERF_RECORD) > UINT8_MAX)
		return "this is not a record";
	if (size < (type == PERF_RECORD_SAMPLE ? RECORD_HEADER_SIZE : perf_side_min_size(type)) ||
	    (type < RECORD_ATTR && size % 4))
		return "a record has an impossible size";
	if (size > bytes.size)
		return perf_cut_short;
	if (type != PERF_RECORD_SAMPLE || is_sound_sample(perf, bytes.data, size))
		return NULL;
	return "a sample fits none of the recorded events";
}

uint64_t perf_appendix_size(struct bytes record)
{
	uint32_t type = bytes_u32(&record);

	bytes_take(&record, RECORD_HEADER_SIZE - sizeof(type));
	if (type == RECORD_TRACING_DATA)
		return bytes_u32(&record);
	return type == RECORD_AUXTRACE ? bytes_u64(&record) : 0;
}

bool perf_is_in_step(const struct perf *perf, struct bytes bytes)
{
	for (int count = 0; count < RECORDS_IN_STEP; count++) {
		if (bytes.size < RECORD_HEADER_SIZE)
			return count;
		if (!is_known_type(record_type(bytes.data, bytes.swapped)))
			return false;
		const char *fault = perf_find_fault(perf, bytes);

		if (fault)
			return count && fault == perf_cut_short;
		struct bytes record = bytes_slice(&bytes, record_size(bytes.data, bytes.swapped));

		bytes_take(&bytes, perf_appendix_size(record));
		bytes = bytes_slice(&bytes, bytes_left(&bytes));
	}
	return true;
}

bool perf_is_unknown_type(uint32_t type)
{
	return !is_known_type(type) && type < FIRST_SIMPLEPERF_RECORD;
}

/* The kernel reports a loss when its ring has room again, so the gap began at its last record. */
struct hole perf_read_loss(const struct perf *perf, struct bytes record, cpu_times *last_by_cpu,
			   uint64_t *declared)
{
	enum {
		FILTERED_BY_BPF = 1 << 15
	};
	bool is_of_ring = record_type(record.data, record.swapped) == PERF_RECORD_LOST;
	struct stamp stamp = perf_side_stamp(perf, record.data);
	uint64_t count = load64(record.data + (is_of_ring ? 16 : 8), record.swapped);

	if (!is_of_ring && record_misc(record.data, record.swapped) & FILTERED_BY_BPF)
		return (struct hole){ .end = TIME_MIN };
	if (!is_of_ring && !stamp.time) {
		*declared += count;
		return (struct hole){ .end = TIME_MIN };
	}
	return (struct hole){
		.begin = *cpu_time(last_by_cpu, stamp.cpu),
		.end = stamp.time,
		.cpu = stamp.cpu,
		.events = count,
	};
}
