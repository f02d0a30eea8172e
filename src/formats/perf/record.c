#include "formats/perf/record.h"

enum {
	/* This many valid records in a row show a record boundary. */
	RECORDS_TO_RESYNC = 3,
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
	const struct perf_attribute *attribute = sample_attribute(perf, record, size, swapped);

	if (!attribute)
		return false;
	uint64_t used = attribute->sample.size;
	int64_t time = sample_time(attribute, record, swapped);

	if (attribute->shape == SHAPE_RAW)
		used += sample_raw_size(attribute, record, swapped);
	return (size - used < 8 || attribute->shape == SHAPE_VARIABLE) &&
	       (time >= 0 || is_off_cpu_total(attribute, time)) &&
	       (uint32_t)sample_cpu(attribute, record, swapped) + 1 <= MAX_CPUS;
}

const char *perf_find_fault(const struct perf *perf, struct bytes bytes)
{
	if (bytes.size < RECORD_HEADER_SIZE)
		return perf_cut_short;
	uint32_t type = record_type(bytes.data, bytes.swapped);
	uint32_t size = record_size(bytes.data, bytes.swapped);

	if (!is_possible_type(type))
		return "this is not a record";
	if (size < (type == PERF_RECORD_SAMPLE ? RECORD_HEADER_SIZE : perf_min_record_size(type)) ||
	    (type < RECORD_ATTR && size % 4))
		return "a record has an impossible size";
	if (size > bytes.size)
		return perf_cut_short;
	if (type != PERF_RECORD_SAMPLE || is_sound_sample(perf, bytes.data, size))
		return NULL;
	return "a sample fits none of the recorded events";
}

uint64_t perf_extra_data_size(struct bytes record)
{
	uint32_t type = bytes_u32(&record);

	bytes_take(&record, RECORD_HEADER_SIZE - sizeof(type));
	if (type == RECORD_TRACING_DATA)
		return bytes_u32(&record);
	return type == RECORD_AUXTRACE ? bytes_u64(&record) : 0;
}

bool perf_is_record_boundary(const struct perf *perf, struct bytes bytes)
{
	for (int count = 0; count < RECORDS_TO_RESYNC; count++) {
		if (bytes.size < RECORD_HEADER_SIZE)
			return count;
		if (!is_known_type(record_type(bytes.data, bytes.swapped)))
			return false;
		const char *fault = perf_find_fault(perf, bytes);

		if (fault)
			return count && fault == perf_cut_short;
		struct bytes record = bytes_slice(&bytes, record_size(bytes.data, bytes.swapped));

		bytes_take(&bytes, perf_extra_data_size(record));
		bytes = bytes_slice(&bytes, bytes_left(&bytes));
	}
	return true;
}

bool perf_is_unknown_type(uint32_t type)
{
	return !is_known_type(type) && type < FIRST_SIMPLEPERF_RECORD;
}
