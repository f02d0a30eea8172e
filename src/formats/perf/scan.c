#include "formats/perf/scan.h"

enum {
	WINDOW_SIZE = 2 * LARGEST_RECORD,
	/* A piece is a place to seek to. */
	LARGEST_PIECE = 256 << 10,
	/* Shorter runs share a piece, which keeps the index small. A cursor holds it whole. */
	SHORTEST_RUN = 16 << 10,
	LARGEST_SHUFFLED_PIECE = 32 << 10,
};

/* Returns the bytes from @offset on: at least @size of them, unless the part ends first. */
static struct bytes look_at(struct perf_scan *scan, uint64_t offset, size_t size)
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

/* The first offset at which records seem to start, or @limit. They need not be aligned. */
static uint64_t find_step(struct perf_scan *scan, uint64_t offset, uint64_t limit)
{
	for (; offset < limit; offset++) {
		struct bytes bytes = look_at(scan, offset, LARGEST_RECORD);

		if (bytes.size < RECORD_HEADER_SIZE)
			break;
		if (perf_is_in_step(scan->perf, bytes))
			return offset;
	}
	return limit;
}

/* The piece being built. */
struct perf_run {
	struct perf_piece piece; /* None if it has no kinds. */
	uint64_t end;
	int64_t time; /* Of its last record. */
};

static void close_piece(struct perf_scan *scan, struct perf_run *run)
{
	if (!run->piece.kinds)
		return;
	run->piece.size = run->end - run->piece.offset;
	vector_push(&scan->pieces, run->piece);
	run->piece.kinds = 0;
}

static uint64_t largest_size(const struct perf_piece *piece)
{
	return piece->shuffled ? LARGEST_SHUFFLED_PIECE : LARGEST_PIECE;
}

static bool ends_piece(const struct perf_run *run, uint64_t offset, int64_t time)
{
	uint64_t size = offset - run->piece.offset, limit = largest_size(&run->piece);

	if (time < run->time && !run->piece.shuffled)
		limit = SHORTEST_RUN;
	if ((time == TIME_OF_TOTALS) != (run->time == TIME_OF_TOTALS))
		return true;
	/* Records with one time keep their order best in one piece. */
	return !run->piece.kinds || size >= (time == run->time ? 2 * limit : limit);
}

static void add_event(struct perf_scan *scan, struct perf_run *run, struct bytes record,
		      int64_t time, uint64_t kind)
{
	if (ends_piece(run, record.file_offset, time)) {
		close_piece(scan, run);
		run->piece = (struct perf_piece){
			.first = time,
			.last = time,
			.offset = record.file_offset,
			.part = scan->part_index,
		};
	} else if (time < run->time) {
		run->piece.shuffled = true;
		run->piece.first = min(run->piece.first, time);
	}
	run->piece.last = max(run->piece.last, time);
	run->piece.kinds |= kind;
	run->time = time;
	run->end = record.file_offset + record.size;
}

/*
 * Nearly all of a scan. Extends @run, whose last record is @sample, over the samples that go on
 * from it: sound, laid out alike, of the same CPU, not a guest's, and no earlier. Where
 * samples have no CPU, its place is that of the record's type, which does not change either.
 */
SPECIALIZED void follow_sample(const struct perf_scan *scan, struct perf_run *run,
			       const struct perf_attribute *model, const uint8_t *sample,
			       bool swapped)
{
	const struct perf *perf = scan->perf;
	const struct places places = model->sample;
	const uint32_t layout = model->layout, cpu = load32(sample + places.cpu, false);
	const uint32_t raw_mask = model->shape == SHAPE_RAW ? UINT32_MAX : 0;
	const uint64_t padding = model->shape == SHAPE_VARIABLE ? UINT16_MAX : 7;
	const uint64_t stop = min(scan->end, run->piece.offset + largest_size(&run->piece));
	const uint8_t *window = scan->window;
	const size_t size = scan->window_size;
	const uint64_t room = stop - min(stop, scan->window_offset);
	const size_t limit = min(room, (uint64_t)(size - places.size));
	size_t at = run->end - scan->window_offset;
	uint64_t kinds = 0;
	int64_t last = run->time;

	if (at >= limit || record_type(window + at, swapped) != PERF_RECORD_SAMPLE)
		return;
	/* The last sample of a row is left to the caller, which looks at what follows it. */
	while (at < limit) {
		const uint8_t *record = window + at;
		uint32_t length = record_size(record, swapped);

		if (length + RECORD_HEADER_SIZE > size - at || length % 4 ||
		    record_type(record + length, swapped) != PERF_RECORD_SAMPLE)
			break;
		const struct perf_attribute *attribute =
			perf->sample_id
				? attribute_with_id(perf, load64(record + places.id, swapped))
				: model;
		uint64_t used = places.size +
				(uint64_t)(load32(record + places.size - 4, swapped) & raw_mask);
		int64_t time = (int64_t)load64(record + places.time, swapped);

		if (!attribute || attribute->layout != layout || length - used > padding ||
		    time < last || load32(record + places.cpu, false) != cpu ||
		    record_is_of_guest(record, swapped))
			break;
		__builtin_prefetch(record + PREFETCH_DISTANCE);
		kinds |= attribute->kind;
		last = time;
		at += length;
	}
	run->piece.kinds |= kinds;
	run->piece.last = max(run->piece.last, last);
	run->time = last;
	run->end = scan->window_offset + at;
}

static void add_sighting(struct perf_scan *scan, struct perf_sighting sighting)
{
	if (scan->may_extend_sighting && vector_last(&scan->sightings)->cpu == sighting.cpu)
		vector_last(&scan->sightings)->last = sighting.last;
	else
		vector_push(&scan->sightings, sighting);
	scan->may_extend_sighting = true;
}

/* Takes @record and the samples like it after it. Returns the offset after them. */
static uint64_t scan_samples(struct perf_scan *scan, struct perf_run *run, struct bytes record)
{
	const uint8_t *sample = record.data;
	bool swapped = record.swapped;
	const struct perf_attribute *attribute =
		sample_attribute(scan->perf, sample, record.size, swapped);
	int64_t time = sample_time(attribute, sample, swapped);

	add_event(scan, run, record, time < 0 ? TIME_OF_TOTALS : time, attribute->kind);
	scan->has_guest_samples |= record_is_of_guest(sample, swapped);
	if (time < 0)
		return run->end;
	if (attribute->sample.time && swapped)
		follow_sample(scan, run, attribute, sample, true);
	else if (attribute->sample.time)
		follow_sample(scan, run, attribute, sample, false);
	if (run->time)
		add_sighting(scan, (struct perf_sighting){
					   record.file_offset, time ?: run->time, run->time,
					   sample_cpu(attribute, sample, swapped) });
	return run->end;
}

static void keep(struct perf_scan *scan, struct bytes record)
{
	buffer_add(&scan->kept, &record.file_offset, sizeof(record.file_offset));
	buffer_add(&scan->kept, record.data, record.size);
	scan->may_extend_sighting = false;
}

static void scan_side_record(struct perf_scan *scan, struct perf_run *run, struct bytes record)
{
	uint32_t type = record_type(record.data, record.swapped);
	enum perf_side side = perf_side_of(type);

	if (side != SIDE_NONE) {
		struct perf_stamp stamp = perf_side_stamp(scan->perf, record.data);

		add_event(scan, run, record, stamp.time, 1ULL << side);
		if (stamp.time)
			add_sighting(scan, (struct perf_sighting){ record.file_offset, stamp.time,
								   stamp.time, stamp.cpu });
	}
	if (perf_is_unknown_type(type))
		scan->unknown_records++;
	else if (type == RECORD_CALLCHAIN_DEFERRED && record.size >= DEFERRED_HEADER_SIZE)
		vector_push(&scan->callchains,
			    (struct deferred_callchain){ load64(record.data + 8, record.swapped),
							 record.file_offset, scan->part_index,
							 record.size });
	else if (side == SIDE_COMM || side == SIDE_FORK || perf_tells_of_gaps(type) ||
		 (type >= RECORD_ATTR && type <= RECORD_LAST_OF_PERF))
		keep(scan, record);
}

/* Returns the offset at which to go on. */
static uint64_t skip_damage(struct perf_scan *scan, struct perf_run *run, uint64_t offset,
			    const char *fault)
{
	uint64_t next = find_step(scan, offset + 1, scan->part.end);
	bool is_last = next == scan->part.end;

	close_piece(scan, run);
	if (fault == perf_cut_short && !is_last)
		fault = "a record reaches past the end of the data";
	vector_push(&scan->damage, (struct perf_hole){ .part = scan->part_index,
						       .fault = fault,
						       .offset = offset,
						       .size = next - offset });
	scan->may_extend_sighting = false;
	return next;
}

/* If not even the next record's type is left, the damage may well have begun inside this one. */
static bool runs_into_damage(struct bytes bytes)
{
	uint32_t size = record_size(bytes.data, bytes.swapped);

	return record_type(bytes.data, bytes.swapped) < RECORD_ATTR &&
	       bytes.size >= size + RECORD_HEADER_SIZE &&
	       !is_possible_type(record_type(bytes.data + size, bytes.swapped));
}

/* Takes at least the record at @offset, and returns the next offset. */
static uint64_t scan_records(struct perf_scan *scan, struct perf_run *run, uint64_t offset)
{
	struct bytes bytes = look_at(scan, offset, RECORD_HEADER_SIZE);

	if (bytes.size >= RECORD_HEADER_SIZE)
		bytes = look_at(scan, offset,
				record_size(bytes.data, bytes.swapped) + RECORD_HEADER_SIZE);
	const char *fault = perf_find_fault(scan->perf, bytes);

	if (!fault && runs_into_damage(bytes))
		fault = "this record is followed by something that is not a record";
	if (fault)
		return skip_damage(scan, run, offset, fault);
	struct bytes record = bytes;

	record.size = record_size(bytes.data, bytes.swapped);
	if (record_type(record.data, record.swapped) == PERF_RECORD_SAMPLE)
		return scan_samples(scan, run, record);
	uint64_t appendix = perf_appendix_size(record);

	if (appendix > scan->part.end - offset - record.size)
		return skip_damage(scan, run, offset, perf_cut_short);
	if (appendix)
		close_piece(scan, run);
	scan_side_record(scan, run, record);
	return offset + record.size + appendix;
}

static void reset(struct perf_scan *scan)
{
	scan->window = scan->window ?: xmalloc(WINDOW_SIZE);
	scan->window_size = 0;
	scan->pieces.count = scan->damage.count = scan->sightings.count = scan->kept.size = 0;
	scan->callchains.count = scan->unknown_records = 0;
	scan->has_guest_samples = scan->may_extend_sighting = false;
}

void scan_run(struct job *job)
{
	struct perf_scan *scan = container_of(job, struct perf_scan, job);
	uint64_t offset = scan->begin;
	struct perf_run run = { 0 };

	reset(scan);
	if (scan->must_guess) {
		uint64_t limit = min(offset + LARGEST_RECORD, scan->end);

		offset = find_step(scan, offset, limit);
		if (offset == limit)
			offset = scan->end;
	}
	scan->first = offset;
	while (offset < scan->end)
		offset = scan_records(scan, &run, offset);
	close_piece(scan, &run);
	scan->next = offset;
}

void scan_free(struct perf_scan *scan)
{
	vector_free(&scan->pieces);
	vector_free(&scan->damage);
	vector_free(&scan->sightings);
	vector_free(&scan->callchains);
	buffer_free(&scan->kept);
	free(scan->window);
}
