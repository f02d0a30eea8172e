#include "formats/perf/scan.h"

#include "formats/perf/record.h"

enum {
	LARGEST_RECORD = 64 << 10,
	WINDOW_SIZE = 2 * LARGEST_RECORD,
	/* A piece is a place to seek to. */
	LARGEST_PIECE = 256 << 10,
	/* Shorter runs share a piece, which keeps the index small. A cursor holds it whole. */
	SHORTEST_RUN = 16 << 10,
	LARGEST_SHUFFLED_PIECE = 32 << 10,
	/* How many sound records in a row show that we are in step. */
	RECORDS_IN_STEP = 3,
	/* Android's simpleperf numbers its own records from here. */
	FIRST_SIMPLEPERF_RECORD = 1 << 15,
};

static const char cut_short[] = "the last record is cut short";

/* Returns the bytes from @offset on: at least @size of them, unless the part ends first. */
static struct bytes look_at(struct scan *scan, uint64_t offset, size_t size)
{
	uint64_t left = scan->part.end - offset;

	if (offset < scan->window_offset ||
	    offset + min((uint64_t)size, left) > scan->window_offset + scan->window_size) {
		/* Little of what lies past the segment will be needed. */
		uint64_t wanted = offset < scan->end ? max(scan->end - offset + 512, (uint64_t)size)
						     : WINDOW_SIZE;

		scan->window_offset = offset;
		scan->window_size = file_read(scan->part.file, offset, scan->window,
					      min(min(wanted, left), (uint64_t)WINDOW_SIZE));
	}
	size_t skipped = offset - scan->window_offset;

	return (struct bytes){ scan->window + skipped, scan->window_size - skipped, 0, offset,
			       scan->perf->swapped };
}

static bool is_known_type(uint32_t type)
{
	return (type && type <= RECORD_LAST_OF_KERNEL) ||
	       (type >= RECORD_ATTR && type <= RECORD_LAST_OF_PERF);
}

/* A sample's attribute, if all that can be checked cheaply is right. */
SPECIALIZED const struct attribute *check_sample(const struct perf *perf, const uint8_t *record,
						 uint32_t size, bool swapped)
{
	const struct attribute *attribute = sample_attribute(perf, record, size, swapped);

	if (unlikely(!attribute))
		return NULL;
	uint64_t used = attribute->sample.size;

	if (attribute->shape == SHAPE_RAW)
		used += sample_raw_size(attribute, record, swapped);
	if (unlikely(size - used >= 8 && attribute->shape != SHAPE_VARIABLE) ||
	    unlikely(sample_time(attribute, record, swapped) < 0) ||
	    unlikely((uint32_t)sample_cpu(attribute, record, swapped) + 1 > MAX_CPUS))
		return NULL;
	return attribute;
}

/* What is wrong with the record at the start of @bytes, or NULL. */
static const char *find_fault(const struct perf *perf, struct bytes bytes)
{
	if (bytes.size < RECORD_HEADER_SIZE)
		return cut_short;
	uint32_t type = record_type(bytes.data, bytes.swapped);
	uint32_t size = record_size(bytes.data, bytes.swapped);

	if (!type || (type & ~FIRST_SIMPLEPERF_RECORD) > UINT8_MAX)
		return "this is not a record";
	if (size < perf_side_min_size(type) || (type < RECORD_ATTR && size % 4))
		return "a record has an impossible size";
	if (size > bytes.size)
		return cut_short;
	if (type != PERF_RECORD_SAMPLE || check_sample(perf, bytes.data, size, bytes.swapped))
		return NULL;
	return "a sample fits none of the recorded events";
}

/* Two types of record are followed by data that their size does not count. */
static uint64_t appendix_size(struct bytes record)
{
	uint32_t type = record_type(bytes_take(&record, RECORD_HEADER_SIZE), record.swapped);

	return type == RECORD_TRACING_DATA ? bytes_u32(&record)
	       : type == RECORD_AUXTRACE   ? bytes_u64(&record)
					   : 0;
}

static bool is_in_step(const struct perf *perf, struct bytes bytes)
{
	for (int count = 0; count < RECORDS_IN_STEP; count++) {
		if (bytes.size >= RECORD_HEADER_SIZE &&
		    !is_known_type(record_type(bytes.data, bytes.swapped)))
			return false;
		const char *fault = find_fault(perf, bytes);

		if (fault)
			return count && fault == cut_short;
		struct bytes record = bytes_slice(&bytes, record_size(bytes.data, bytes.swapped));

		bytes_take(&bytes, appendix_size(record));
		bytes = bytes_slice(&bytes, bytes_left(&bytes));
	}
	return true;
}

/* The first offset at which records seem to start, or @limit. They need not be aligned. */
static uint64_t find_step(struct scan *scan, uint64_t offset, uint64_t limit)
{
	for (; offset < limit; offset++) {
		struct bytes bytes = look_at(scan, offset, LARGEST_RECORD);

		if (bytes.size < RECORD_HEADER_SIZE)
			break;
		if (is_in_step(scan->perf, bytes))
			return offset;
	}
	return limit;
}

/* The piece being built. It lives in registers. */
struct run {
	struct piece piece; /* None if it has no kinds. */
	uint64_t end;
	int64_t time; /* Of its last record. */
};

SPECIALIZED void close_piece(struct scan *scan, struct run *run)
{
	if (!run->piece.kinds)
		return;
	run->piece.size = run->end - run->piece.offset;
	vector_push(&scan->pieces, run->piece);
	run->piece.kinds = 0;
	scan->last_time = run->time ?: scan->last_time;
}

static void end_damage(struct scan *scan, int64_t time)
{
	struct hole *hole = scan->holes.count ? vector_last(&scan->holes) : NULL;

	if (hole && hole->fault && !hole->end)
		hole->end = time;
}

/* Whether a record at @time, which does not simply continue the piece, should start another. */
SPECIALIZED bool ends_piece(const struct run *run, uint64_t offset, int64_t time)
{
	uint64_t size = offset - run->piece.offset;
	uint64_t limit = run->piece.shuffled ? LARGEST_SHUFFLED_PIECE
			 : time < run->time  ? SHORTEST_RUN
					     : LARGEST_PIECE;

	/* Records with one time keep their order best in one piece. */
	return !run->piece.kinds || size >= (time == run->time ? 2 * limit : limit);
}

SPECIALIZED void add_event(struct scan *scan, struct run *run, uint64_t offset, uint32_t size,
			   int64_t time, uint64_t kind)
{
	if (unlikely(ends_piece(run, offset, time))) {
		close_piece(scan, run);
		end_damage(scan, time);
		run->piece = (struct piece){ time, time, offset, .part = scan->part_index };
	} else if (unlikely(time < run->time)) {
		run->piece.shuffled = true;
		run->piece.first = min(run->piece.first, time);
	}
	run->piece.last = max(run->piece.last, time);
	run->piece.kinds |= kind;
	run->time = time;
	run->end = offset + size;
}

/* Takes the sound samples at the start of @bytes, and returns the offset after them. */
SPECIALIZED uint64_t scan_samples(struct scan *scan, struct run *shared, struct bytes bytes,
				  bool swapped)
{
	const struct perf *perf = scan->perf;
	const uint8_t *at = bytes.data, *end = at + bytes.size;
	uint64_t offset = bytes.file_offset, stop = scan->end;
	struct run run = *shared;
	bool of_guest = false;
	/* The CPU seldom changes, and a store whose place depends on it would stall the next loads.
	 */
	int64_t *cpu_last = NULL;
	int32_t cpu = NO_ID;

	while (offset < stop && end - at >= RECORD_HEADER_SIZE &&
	       record_type(at, swapped) == PERF_RECORD_SAMPLE) {
		uint32_t size = record_size(at, swapped);
		const struct attribute *attribute;

		if (size > end - at || size % 4 ||
		    !(attribute = check_sample(perf, at, size, swapped)))
			break;
		int64_t time = sample_time(attribute, at, swapped);

		add_event(scan, &run, offset, size, time, attribute->kind);
		if (unlikely(!cpu_last || sample_cpu(attribute, at, swapped) != cpu)) {
			cpu = sample_cpu(attribute, at, swapped);
			cpu_last = cpu_time(&scan->last_by_cpu, cpu);
		}
		*cpu_last = time;
		of_guest |= record_is_of_guest(at, swapped);
		__builtin_prefetch(at + PREFETCH_DISTANCE);
		__builtin_prefetch(at + PREFETCH_DISTANCE + CACHE_LINE_SIZE);
		at += size;
		offset += size;
	}
	scan->has_guest_samples |= of_guest;
	*shared = run;
	return offset;
}

/* The kernel reports a loss when its ring has room again, so the gap began at the ring's last
 * record. */
static void add_loss(struct scan *scan, struct bytes record)
{
	enum {
		FILTERED_BY_BPF = 1 << 15
	};
	bool is_of_ring = record_type(record.data, record.swapped) == PERF_RECORD_LOST;
	struct stamp stamp = perf_side_stamp(scan->perf, record.data);
	uint64_t count = load64(record.data + (is_of_ring ? 16 : 8), record.swapped);

	if (!is_of_ring && record_misc(record.data, record.swapped) & FILTERED_BY_BPF)
		return;
	if (!is_of_ring && !stamp.time) {
		scan->declared_lost += count;
		return;
	}
	vector_push(&scan->holes, (struct hole){ .begin = *cpu_time(&scan->last_by_cpu, stamp.cpu),
						 .end = stamp.time,
						 .cpu = stamp.cpu,
						 .events = count });
}

static void keep(struct scan *scan, struct bytes record)
{
	buffer_add(&scan->kept, &record.file_offset, sizeof(record.file_offset));
	buffer_add(&scan->kept, record.data, record.size);
}

static void scan_side_record(struct scan *scan, struct run *run, struct bytes record)
{
	uint32_t type = record_type(record.data, record.swapped);
	enum side side = perf_side_of(type);

	if (side != SIDE_NONE) {
		struct stamp stamp = perf_side_stamp(scan->perf, record.data);

		add_event(scan, run, record.file_offset, record.size, stamp.time, 1ULL << side);
		if (stamp.time)
			*cpu_time(&scan->last_by_cpu, stamp.cpu) = stamp.time;
	}
	if (type == PERF_RECORD_LOST || type == PERF_RECORD_LOST_SAMPLES)
		add_loss(scan, record);
	else if (!is_known_type(type))
		scan->unknown_records += type < FIRST_SIMPLEPERF_RECORD;
	else if (side == SIDE_COMM || side == SIDE_FORK || type >= RECORD_ATTR)
		keep(scan, record);
}

/* Returns the offset at which to go on. */
static uint64_t skip_damage(struct scan *scan, struct run *run, uint64_t offset, const char *fault)
{
	uint64_t next = find_step(scan, offset + 1, scan->part.end);
	bool is_last = next == scan->part.end;

	close_piece(scan, run);
	if (fault == cut_short && !is_last)
		fault = "a record reaches past the end of the data";
	vector_push(&scan->holes, (struct hole){ .begin = scan->last_time,
						 .end = is_last ? TIME_MAX : 0,
						 .cpu = NO_ID,
						 .part = scan->part_index,
						 .fault = fault,
						 .offset = offset,
						 .size = next - offset });
	return next;
}

/* Takes what scan_samples() stopped at, and returns the next offset. */
static uint64_t scan_other(struct scan *scan, struct run *run, uint64_t offset)
{
	struct bytes bytes = look_at(scan, offset, RECORD_HEADER_SIZE);

	if (bytes.size >= RECORD_HEADER_SIZE)
		bytes = look_at(scan, offset, record_size(bytes.data, bytes.swapped));
	const char *fault = find_fault(scan->perf, bytes);

	if (fault)
		return skip_damage(scan, run, offset, fault);
	/* It was only cut by the end of the window, which has moved. */
	if (record_type(bytes.data, bytes.swapped) == PERF_RECORD_SAMPLE)
		return offset;
	struct bytes record = bytes_slice(&bytes, record_size(bytes.data, bytes.swapped));
	uint64_t appendix = appendix_size(record);

	if (appendix > scan->part.end - offset - record.size)
		return skip_damage(scan, run, offset, cut_short);
	if (appendix)
		close_piece(scan, run);
	scan_side_record(scan, run, record);
	return offset + record.size + appendix;
}

static void reset(struct scan *scan)
{
	scan->window = scan->window ?: xmalloc(WINDOW_SIZE);
	scan->window_size = 0;
	scan->pieces.count = scan->holes.count = scan->last_by_cpu.count = scan->kept.size = 0;
	scan->last_time = BEGIN_UNKNOWN;
	scan->declared_lost = scan->unknown_records = 0;
	scan->has_guest_samples = false;
}

void scan_run(struct job *job)
{
	struct scan *scan = container_of(job, struct scan, job);
	uint64_t offset = scan->begin;
	struct run run = { 0 };

	reset(scan);
	if (scan->must_guess) {
		uint64_t limit = min(offset + LARGEST_RECORD, scan->end);

		offset = find_step(scan, offset, limit);
		if (offset == limit)
			offset = scan->end;
	}
	scan->first = offset;
	while (offset < scan->end) {
		struct bytes bytes = look_at(scan, offset, RECORD_HEADER_SIZE);

		offset = bytes.swapped ? scan_samples(scan, &run, bytes, true)
				       : scan_samples(scan, &run, bytes, false);
		if (offset < scan->end)
			offset = scan_other(scan, &run, offset);
	}
	close_piece(scan, &run);
	scan->next = offset;
}

void scan_free(struct scan *scan)
{
	vector_free(&scan->pieces);
	vector_free(&scan->holes);
	vector_free(&scan->last_by_cpu);
	buffer_free(&scan->kept);
	free(scan->window);
}
