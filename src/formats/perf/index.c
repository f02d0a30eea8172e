/* Joins the scans of all segments into lanes of pieces, and a list of holes. */
#include <inttypes.h>

#include "formats/perf/expand.h"
#include "formats/perf/scan.h"

enum {
	/* Fixed, so that the pieces are the same for any number of threads. */
	SEGMENT_SIZE = 1 << 20,
	SCANS_AHEAD = 8,
};

struct perf_indexer {
	struct perf *perf;
	struct pool *pool;
	struct perf_scan *scans;
	struct gap_finder gaps;
	uint64_t unknown_records;

	/* Of the part in hand. */
	uint64_t position;
	bool ends_in_damage;
	bool is_expanded;
	struct expansion expansion;
};

static void add_hole(struct gap_finder *finder, struct perf_hole hole)
{
	struct perf *perf = container_of(finder, struct perf_indexer, gaps)->perf;
	struct perf_hole *last = perf->holes.count >= MAX_GAPS ? vector_last(&perf->holes) : NULL;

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

static void join_damage(struct perf_indexer *indexer, const struct perf_part *part,
			struct perf_hole damage)
{
	indexer->ends_in_damage = damage.offset + damage.size == part->end;
	/* A last record that is cut is explained by why the part is known to be incomplete. */
	if (indexer->ends_in_damage && part->fault)
		damage.fault = part->fault;
	perf_gaps_add_damage(&indexer->gaps, damage);
	expansion_cut(&indexer->expansion);
}

/* How many of a scan's have been joined. */
struct perf_progress {
	size_t sightings, damage;
};

/* Passes on the sightings and the damage up to @offset, in the order of the file. */
static void join_gaps(struct perf_indexer *indexer, const struct perf_scan *scan,
		      struct perf_progress *done, uint64_t offset)
{
	for (;; done->damage++) {
		uint64_t damage = done->damage < scan->damage.count
					  ? scan->damage.items[done->damage].offset
					  : UINT64_MAX;

		while (done->sightings < scan->sightings.count &&
		       scan->sightings.items[done->sightings].offset <= min(offset, damage))
			perf_gaps_see(&indexer->gaps, &scan->sightings.items[done->sightings++]);
		if (damage >= offset)
			return;
		join_damage(indexer, &scan->part, scan->damage.items[done->damage]);
	}
}

static struct error *join_records(struct perf_indexer *indexer, const struct perf_scan *scan)
{
	struct perf *perf = indexer->perf;
	const struct file *file = scan->part.file;
	struct perf_progress progress = { 0 };

	for (size_t at = 0; at < scan->kept.size;) {
		const uint8_t *data = (const uint8_t *)scan->kept.data + at + 8;
		struct bytes record = { data, record_size(data, perf->swapped), 0,
					load64(data - 8, false), perf->swapped };
		uint32_t type = record_type(data, perf->swapped);

		join_gaps(indexer, scan, &progress, record.file_offset);
		if (perf_tells_of_gaps(type))
			perf_gaps_read(&indexer->gaps, record);
		else if (type < RECORD_ATTR)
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
	join_gaps(indexer, scan, &progress, UINT64_MAX);
	return NULL;
}

static struct error *join(struct perf_indexer *indexer, struct perf_scan *scan)
{
	if (indexer->position >= scan->end)
		return NULL;
	if (scan->first != indexer->position) {
		scan->begin = indexer->position;
		scan->must_guess = false;
		scan_run(&scan->job);
	}
	indexer->position = scan->next;
	indexer->unknown_records += scan->unknown_records;
	indexer->perf->has_guest_samples |= scan->has_guest_samples;
	vector_for_each(piece, &scan->pieces)
		vector_push(&indexer->perf->pieces, *piece);
	vector_for_each(callchain, &scan->callchains)
		vector_push(&indexer->perf->callchains, *callchain);
	return join_records(indexer, scan);
}

static void submit(struct perf_indexer *indexer, uint32_t part_index, uint64_t segment)
{
	struct perf_scan *scan = &indexer->scans[segment % SCANS_AHEAD];

	scan->job.run = scan_run;
	scan->perf = indexer->perf;
	scan->part = indexer->perf->parts.items[part_index];
	scan->part_index = part_index;
	scan->begin = scan->part.begin + segment * SEGMENT_SIZE;
	scan->end = min(scan->begin + SEGMENT_SIZE, scan->part.end);
	scan->must_guess = segment;
	pool_submit(indexer->pool, &scan->job);
}

static struct error *scan_part(struct perf_indexer *indexer, uint32_t index)
{
	const struct perf_part *part = &indexer->perf->parts.items[index];
	uint64_t count = (part->end - part->begin + SEGMENT_SIZE - 1) / SEGMENT_SIZE, submitted = 0;
	struct error *error = NULL;

	indexer->position = part->begin;
	indexer->ends_in_damage = false;
	for (uint64_t joined = 0; joined < (error ? submitted : count); joined++) {
		struct perf_scan *scan = &indexer->scans[joined % SCANS_AHEAD];

		while (!error && submitted < min(count, joined + SCANS_AHEAD))
			submit(indexer, index, submitted++);
		pool_wait(indexer->pool, &scan->job);
		error = error ?: join(indexer, scan);
	}
	return error;
}

static struct error *index_part(struct perf_indexer *indexer, uint32_t index)
{
	struct perf *perf = indexer->perf;

	indexer->expansion = (struct expansion){ 0 };
	struct error *error = scan_part(indexer, index);
	struct error *last_write = expansion_finish(&indexer->expansion);
	const struct perf_part *part = &perf->parts.items[index];

	if (part->fault && !indexer->ends_in_damage)
		join_damage(indexer, part,
			    (struct perf_hole){
				    .part = index, .fault = part->fault, .offset = part->end });
	perf_gaps_end_part(&indexer->gaps);
	if (indexer->expansion.part.file)
		vector_push(&perf->parts, indexer->expansion.part);
	if (error)
		error_free(last_write);
	return error ?: last_write;
}

static int compare_pieces(const void *left, const void *right)
{
	const struct perf_piece *a = left, *b = right;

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
	const struct perf_hole *a = left, *b = right;

	if (a->begin != b->begin || a->cpu != b->cpu)
		return three_way(a->begin, b->begin) ?: three_way(a->cpu, b->cpu);
	return three_way(a->end, b->end) ?: three_way(a->offset, b->offset);
}

/* Puts what could only be said to be at the recording's start or end at those times. */
static void settle_times(struct perf *perf, const struct gap_finder *gaps)
{
	int64_t last = 0;

	vector_for_each(piece, &perf->pieces)
		if (piece->first != TIME_OF_TOTALS)
			last = max(last, piece->last);
	vector_for_each(piece, &perf->pieces)
		if (piece->first == TIME_OF_TOTALS)
			piece->first = piece->last = last;
	perf->last_time = last;
	vector_for_each(hole, &perf->holes) {
		hole->begin = hole->begin ?: gaps->earliest;
		hole->end = max(hole->begin, hole->end == TIME_MAX ? last : hole->end);
		/* The model takes damage without a length to last until its stream goes on. */
		hole->end += hole->fault && hole->end == hole->begin && hole->end < last;
	}
	vector_sort(&perf->holes, compare_holes);
}

static int by_cookie(const void *left, const void *right)
{
	const struct deferred_callchain *a = left, *b = right;

	return three_way(a->cookie, b->cookie) ?: three_way(a->offset, b->offset);
}

struct error *perf_index(struct perf *perf, struct pool *pool)
{
	struct perf_indexer indexer = { perf, pool, .gaps = { perf, add_hole } };
	size_t scans_size = SCANS_AHEAD * sizeof(struct perf_scan), stored = perf->parts.count;
	struct error *error = NULL;

	indexer.scans =
		memset(xaligned_alloc(_Alignof(struct perf_scan), scans_size), 0, scans_size);
	for (uint32_t i = 0; !error && i < perf->parts.count; i++) {
		indexer.is_expanded = i >= stored;
		error = index_part(&indexer, i);
	}
	for (size_t i = 0; i < SCANS_AHEAD; i++)
		scan_free(&indexer.scans[i]);
	free(indexer.scans);
	perf_gaps_finish(&indexer.gaps);
	if (indexer.unknown_records)
		source_note(&perf->source, NOTE_WARNING,
			    "%s: %" PRIu64
			    " records of types that Weft does not know were stepped over",
			    perf->source.path, indexer.unknown_records);
	settle_times(perf, &indexer.gaps);
	vector_sort(&perf->callchains, by_cookie);
	TRY(error ?: chain_lanes(perf));
	perf->source.stream_count = perf->lane_ends.count + !!perf->holes.count;
	return NULL;
}
