/* Joins the scans of all segments into lanes of pieces, and a list of holes. */
#include <inttypes.h>

#include "formats/perf/expand.h"
#include "formats/perf/scan.h"

enum {
	/* Fixed, so that the pieces are the same for any number of threads. */
	SEGMENT_SIZE = 1 << 20,
	SCANS_AHEAD = 8,
};

struct indexer {
	struct perf *perf;
	struct pool *pool;
	struct scan *scans;
	uint64_t reported_lost, declared_lost, unknown_records;

	/* Of the part in hand. */
	uint64_t position;
	cpu_times last_by_cpu;
	int64_t last_time;
	bool is_expanded;
	struct expansion expansion;
};

static void add_hole(struct perf *perf, struct hole hole)
{
	struct hole *last = perf->holes.count >= MAX_GAPS ? vector_last(&perf->holes) : NULL;

	/* Past the limit, all the rest make one more loss and one more stretch of damage. */
	if (last && !last->fault != !hole.fault)
		last = perf->holes.count > MAX_GAPS + 1 ? last - 1 : NULL;
	if (!last) {
		vector_push(&perf->holes, hole);
		return;
	}
	last->begin = min(last->begin, hole.begin);
	last->end = max(last->end, hole.end);
	last->cpu = last->cpu == hole.cpu ? hole.cpu : NO_ID;
	last->events += hole.events;
	last->size += hole.size;
}

static void join_holes(struct indexer *indexer, struct scan *scan)
{
	vector_for_each(hole, &scan->holes) {
		if (hole->begin == BEGIN_UNKNOWN)
			hole->begin = hole->fault ? indexer->last_time
						  : *cpu_time(&indexer->last_by_cpu, hole->cpu);
		if (!hole->fault)
			hole->begin = loss_begin(hole->begin, hole->end);
		indexer->reported_lost += hole->events;
		add_hole(indexer->perf, *hole);
	}
	for (size_t i = 0; i < scan->last_by_cpu.count; i++)
		if (scan->last_by_cpu.items[i])
			*cpu_time(&indexer->last_by_cpu, (int32_t)i - 1) =
				scan->last_by_cpu.items[i];
	indexer->last_time = scan->last_time ?: indexer->last_time;
}

static struct error *join_records(struct indexer *indexer, const struct scan *scan)
{
	struct perf *perf = indexer->perf;
	const struct file *file = scan->part.file;

	for (size_t at = 0; at < scan->kept.size;) {
		const uint8_t *data = (const uint8_t *)scan->kept.data + at + 8;
		struct bytes record = { data, record_size(data, perf->swapped), 0,
					load64(data - 8, false), perf->swapped };
		uint32_t type = record_type(data, perf->swapped);

		if (type < RECORD_ATTR)
			perf_keep_thread_change(perf, data);
		else if (type == RECORD_TRACING_DATA)
			perf_read_tracing_record(perf, file, record);
		else if (!is_compressed_type(type))
			perf_read_header_record(perf, file->path, record);
		else if (indexer->is_expanded)
			return error_at(file->path, record.file_offset,
					"compressed data holds more compressed data");
		else
			TRY(expansion_add(&indexer->expansion, &perf->source, file->path, record));
		at += 8 + record.size;
	}
	return NULL;
}

static struct error *join(struct indexer *indexer, struct scan *scan)
{
	if (indexer->position >= scan->end)
		return NULL;
	if (scan->first != indexer->position) {
		scan->begin = indexer->position;
		scan->must_guess = false;
		scan_run(&scan->job);
	}
	indexer->position = scan->next;
	indexer->declared_lost += scan->declared_lost;
	indexer->unknown_records += scan->unknown_records;
	indexer->perf->has_guest_samples |= scan->has_guest_samples;
	vector_for_each(piece, &scan->pieces)
		vector_push(&indexer->perf->pieces, *piece);
	join_holes(indexer, scan);
	return join_records(indexer, scan);
}

static void submit(struct indexer *indexer, uint32_t part_index, uint64_t segment)
{
	struct scan *scan = &indexer->scans[segment % SCANS_AHEAD];

	scan->job.run = scan_run;
	scan->perf = indexer->perf;
	scan->part = indexer->perf->parts.items[part_index];
	scan->part_index = part_index;
	scan->begin = scan->part.begin + segment * SEGMENT_SIZE;
	scan->end = min(scan->begin + SEGMENT_SIZE, scan->part.end);
	scan->must_guess = segment;
	pool_submit(indexer->pool, &scan->job);
}

static struct error *scan_part(struct indexer *indexer, uint32_t index)
{
	const struct part *part = &indexer->perf->parts.items[index];
	uint64_t count = (part->end - part->begin + SEGMENT_SIZE - 1) / SEGMENT_SIZE, submitted = 0;
	struct error *error = NULL;

	indexer->position = part->begin;
	indexer->last_by_cpu.count = 0;
	indexer->last_time = BEGIN_UNKNOWN;
	for (uint64_t joined = 0; joined < (error ? submitted : count); joined++) {
		struct scan *scan = &indexer->scans[joined % SCANS_AHEAD];

		while (!error && submitted < min(count, joined + SCANS_AHEAD))
			submit(indexer, index, submitted++);
		pool_wait(indexer->pool, &scan->job);
		error = error ?: join(indexer, scan);
	}
	return error;
}

/* The hole after a part that is known to be incomplete. It takes in a last record that is cut. */
static void mark_early_end(struct indexer *indexer, uint32_t index)
{
	struct perf *perf = indexer->perf;
	const struct part *part = &perf->parts.items[index];

	vector_for_each(hole, &perf->holes) {
		if (hole->fault && hole->part == index && hole->offset + hole->size == part->end) {
			hole->fault = part->fault;
			return;
		}
	}
	add_hole(perf, (struct hole){ .begin = indexer->last_time,
				      .end = TIME_MAX,
				      .cpu = NO_ID,
				      .part = index,
				      .fault = part->fault,
				      .offset = part->end });
}

static struct error *index_part(struct indexer *indexer, uint32_t index)
{
	struct perf *perf = indexer->perf;

	indexer->expansion = (struct expansion){ 0 };
	struct error *error = scan_part(indexer, index);
	struct error *last_write = expansion_finish(&indexer->expansion);

	if (perf->parts.items[index].fault)
		mark_early_end(indexer, index);
	if (indexer->expansion.part.file)
		vector_push(&perf->parts, indexer->expansion.part);
	if (error)
		error_free(last_write);
	return error ?: last_write;
}

static int compare_pieces(const void *left, const void *right)
{
	const struct piece *a = left, *b = right;

	if (a->lane != b->lane)
		return a->lane - b->lane;
	if (a->first != b->first || a->last != b->last)
		return three_way(a->first, b->first) ?: three_way(a->last, b->last);
	return three_way(a->part, b->part) ?: three_way(a->offset, b->offset);
}

/*
 * In order of time, each piece goes to the lane that became free last. That needs the fewest
 * lanes, and tends to keep a run in one.
 */
static struct error *chain_lanes(struct perf *perf)
{
	AUTO_VECTOR(int64_t) free_from = { 0 };

	vector_sort(&perf->pieces, compare_pieces);
	vector_for_each(piece, &perf->pieces) {
		int64_t *best = NULL;

		vector_for_each(lane, &free_from)
			if (*lane <= piece->first && (!best || *lane > *best))
				best = lane;
		if (!best && free_from.count == MAX_LANES)
			return error_at(perf->parts.items[piece->part].file->path, piece->offset,
					"past the limit of %d runs of records that overlap in time",
					MAX_LANES);
		best = best ?: vector_add(&free_from);
		*best = piece->last;
		piece->lane = best - free_from.items;
	}
	vector_sort(&perf->pieces, compare_pieces);
	for (size_t i = 1; i <= perf->pieces.count; i++)
		if (i == perf->pieces.count ||
		    perf->pieces.items[i].lane != perf->pieces.items[i - 1].lane)
			vector_push(&perf->lane_ends, i);
	return NULL;
}

static int compare_holes(const void *left, const void *right)
{
	const struct hole *a = left, *b = right;

	if (a->begin != b->begin || a->cpu != b->cpu)
		return three_way(a->begin, b->begin) ?: three_way(a->cpu, b->cpu);
	return three_way(a->end, b->end) ?: three_way(a->offset, b->offset);
}

static void settle_holes(struct indexer *indexer)
{
	struct perf *perf = indexer->perf;
	int64_t last = 0;

	vector_for_each(piece, &perf->pieces)
		last = max(last, piece->last);
	if (indexer->declared_lost > indexer->reported_lost)
		add_hole(perf,
			 unreported_loss(last, indexer->declared_lost - indexer->reported_lost));
	vector_for_each(hole, &perf->holes) {
		hole->end = min(hole->end, max(last, hole->begin));
		hole->begin = hole->begin ?: hole->end;
	}
	vector_sort(&perf->holes, compare_holes);
}

struct error *perf_index(struct perf *perf, struct pool *pool)
{
	struct indexer indexer = { perf, pool };
	size_t scans_size = SCANS_AHEAD * sizeof(struct scan), stored = perf->parts.count;
	struct error *error = NULL;

	indexer.scans = memset(xaligned_alloc(_Alignof(struct scan), scans_size), 0, scans_size);
	for (uint32_t i = 0; !error && i < perf->parts.count; i++) {
		indexer.is_expanded = i >= stored;
		error = index_part(&indexer, i);
	}
	for (size_t i = 0; i < SCANS_AHEAD; i++)
		scan_free(&indexer.scans[i]);
	free(indexer.scans);
	vector_free(&indexer.last_by_cpu);
	if (indexer.unknown_records)
		source_note(&perf->source, NOTE_WARNING,
			    "%s: %" PRIu64
			    " records of types that Weft does not know were stepped over",
			    perf->source.path, indexer.unknown_records);
	settle_holes(&indexer);
	TRY(error ?: chain_lanes(perf));
	perf->source.stream_count = perf->lane_ends.count + !!perf->holes.count;
	return NULL;
}
