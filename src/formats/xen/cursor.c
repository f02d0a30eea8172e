/* Reads one CPU's windows. Payloads are used in place. */
#include "formats/xen/xen.h"

/* A step of the TSC beyond this (a few milliseconds), or back, is checked against the next. */
#define LONG_STEP (1ULL << 24)
/* After damage, a record is accepted only if it comes this soon (about half a minute). */
#define MAX_RESYNC_STEP (1ULL << 36)

#define TAIL_CHUNK_SIZE (64 << 10)

enum xen_sync {
	SYNC_OK,
	SYNC_NO_TIME,	  /* At a record boundary, but the time is unknown until the next TSC. */
	SYNC_NO_BOUNDARY, /* Somewhere in a window, perhaps inside a record. */
};

struct xen_cursor {
	struct cursor cursor;
	const struct xen_source *xen;
	const struct xen_stream *stream;
	const bool *wanted;
	vendor_finder *find_vendor;
	enum cpu_vendor vendor;

	struct xen_extent extent;
	struct extent_iterator next_extent;
	size_t hole; /* The index of the next hole. */
	uint64_t position;
	uint64_t window_end; /* At or past this, a window's header comes next. */
	int64_t time;
	enum xen_sync sync;

	/* Damage waits for the next TSC, which is where its gap ends. */
	const char *damage;
	uint64_t damage_offset;
};

/* Bytes of the file, in the batch's memory. */
struct xen_chunk {
	uint8_t *data;
	uint64_t offset, end;
};

static uint8_t *chunk_at(const struct xen_chunk *chunk, uint64_t offset)
{
	return chunk->data + (offset - chunk->offset);
}

/* Returns the first candidate class for @header. Its header is 0 if no layout matches. */
static inline const struct xen_candidate *candidate_for(const struct xen_source *xen,
							uint32_t header)
{
	return &xen->candidates[candidate_slot(xen, header & ~HEADER_HAS_TSC)];
}

static void report_damage(struct xen_cursor *cursor, struct batch *batch, int64_t end)
{
	if (!cursor->damage)
		return;
	batch_add_damage(batch, &cursor->xen->source, (int32_t)cursor->stream->cpu, cursor->time,
			 end, cursor->xen->file->path, cursor->damage_offset, "%s", cursor->damage);
	cursor->damage = NULL;
}

static void begin_damage(struct xen_cursor *cursor, uint64_t offset, enum xen_sync sync,
			 const char *cause)
{
	cursor->sync = sync;
	if (!cursor->damage) {
		cursor->damage = cause;
		cursor->damage_offset = offset;
	}
}

static uint64_t next_hole_offset(const struct xen_cursor *cursor)
{
	const struct xen_source *xen = cursor->xen;

	return cursor->hole < xen->holes.count ? xen->holes.items[cursor->hole].offset : UINT64_MAX;
}

/* The first TSC of a window after @offset; else -1. */
static int64_t later_window_tsc(const struct xen_stream *stream, uint64_t offset)
{
	size_t passed = vector_count_below(&stream->seek_points, offset, offset);

	return passed < stream->seek_points.count ? stream->seek_points.items[passed].time : -1;
}

/* The first TSC soon after @offset in this window; else that of a later one; else -1. */
static int64_t tsc_after(const struct xen_cursor *cursor, const struct xen_chunk *chunk,
			 uint64_t offset)
{
	uint8_t copy[8 * MAX_RECORD_SIZE];
	size_t size = min(sizeof(copy), cursor->window_end - offset);
	const uint8_t *record =
		offset + size <= chunk->end
			? first_with_tsc(chunk_at(chunk, offset), size)
			: first_with_tsc(copy, file_read(cursor->xen->file, offset, copy, size));

	return record ? record_tsc(record) : later_window_tsc(cursor->stream, offset);
}

/* Whether the records on either side agree that the TSC of the one at the cursor is wrong. */
static bool is_wrong_tsc(const struct xen_cursor *cursor, const struct xen_chunk *chunk,
			 uint32_t header, int64_t tsc)
{
	int64_t next = tsc_after(cursor, chunk, cursor->position + record_size(header));

	if (tsc < 0)
		return true;
	if (tsc < cursor->time)
		return next >= cursor->time && (uint64_t)(cursor->time - tsc) > LONG_STEP;
	if (next >= cursor->time && next < tsc)
		return true;
	if (cursor->time <= 0 || (uint64_t)(tsc - cursor->time) <= MAX_RESYNC_STEP)
		return false;

	/* The next TSC may be corrupt too, so a leap needs a known id and a later window. */
	int64_t later = later_window_tsc(cursor->stream, cursor->position);

	return (later >= cursor->time && later < tsc) ||
	       !candidate_for(cursor->xen, header)->header;
}

static void add_loss(struct xen_cursor *cursor, struct batch *batch, const uint8_t *payload,
		     int64_t previous)
{
	int64_t begin = max(loss_begin(payload, cursor->time), previous);
	struct gap gap = { .end = cursor->time, .events = load32(payload, XEN_SWAPPED) };

	batch_add_loss(batch, &cursor->xen->source, (int32_t)cursor->stream->cpu, begin, gap);
}

static const struct event_class *choose_vendor(struct xen_cursor *cursor,
					       const struct xen_candidate *intel)
{
	const struct xen_candidate *amd = intel->next;

	if (!cursor->wanted[intel->class_index] && !cursor->wanted[amd->class_index])
		return intel->class;
	if (cursor->vendor == VENDOR_UNDECIDED && cursor->find_vendor)
		cursor->vendor = cursor->find_vendor(cursor->xen);
	return cursor->vendor == VENDOR_AMD ? amd->class : intel->class;
}

static const struct event_class *choose_class(struct xen_cursor *cursor,
					      const struct xen_candidate *candidate,
					      const uint8_t *payload)
{
	if (candidate->handling == HANDLE_EITHER_VENDOR)
		return choose_vendor(cursor, candidate);
	for (; candidate && candidate->header; candidate = candidate->next) {
		const struct xen_condition *when = &candidate->layout->when;

		if ((load64(payload + when->offset, XEN_SWAPPED) & when->mask) == when->value)
			return candidate->class;
	}
	return cursor->xen->unknown_class;
}

/* Moves the header onto the end of the TSC, so that a class suits records with and without one. */
static inline void add_event(struct batch *batch, const struct event_class *class, int64_t time,
			     int32_t cpu, uint32_t header, uint8_t *record_end)
{
	uint32_t size = PAYLOAD_OFFSET + payload_size(header);

	store32(record_end - size, header, XEN_SWAPPED);
	batch_add(batch, class, time, cpu, record_end - size, size);
}

/* After damage, decides whether to resume at @at. If not, skips the record or one word. */
static bool resynchronize(struct xen_cursor *cursor, const struct xen_candidate *candidate,
			  uint32_t header, const uint8_t *at)
{
	bool has_tsc = header & HEADER_HAS_TSC;

	if (cursor->sync == SYNC_NO_TIME) {
		if (has_tsc || !header_is_possible(header))
			return true;
		cursor->position += record_size(header);
		return false;
	}
	if (has_tsc && candidate->header &&
	    load64(at + 4, XEN_SWAPPED) - cursor->time < MAX_RESYNC_STEP)
		return true;
	cursor->position += 4;
	return false;
}

/* Zeros where the next header should be may have begun inside the record that ends at @end. */
static bool runs_into_zeros(const struct xen_cursor *cursor, const struct xen_chunk *chunk,
			    uint64_t end)
{
	uint8_t next[8];

	if (*chunk_at(chunk, end - 1))
		return false;
	if (end + sizeof(next) <= chunk->end)
		return !load64(chunk_at(chunk, end), false);
	if (end == cursor->window_end && end != next_hole_offset(cursor))
		return false;
	return file_read(cursor->xen->file, end, next, sizeof(next)) == sizeof(next) &&
	       !load64(next, false);
}

/* The slow path. Reads the whole record at the cursor, with every check. */
static void read_record(struct xen_cursor *cursor, struct batch *batch,
			const struct xen_chunk *chunk)
{
	const struct xen_source *xen = cursor->xen;
	uint8_t *at = chunk_at(chunk, cursor->position);
	uint32_t header = load32(at, XEN_SWAPPED), size = record_size(header);
	const struct xen_candidate *candidate = candidate_for(xen, header);
	int64_t previous = cursor->time;
	int64_t time = header & HEADER_HAS_TSC ? record_tsc(at) : previous;

	if (cursor->sync != SYNC_OK && !resynchronize(cursor, candidate, header, at))
		return;
	bool is_possible = header_is_possible(header);

	if (!is_possible ||
	    ((uint64_t)time - previous > LONG_STEP && is_wrong_tsc(cursor, chunk, header, time))) {
		begin_damage(cursor, cursor->position, SYNC_NO_BOUNDARY,
			     is_possible ? "a record's TSC is far from its neighbours'"
					 : "no record begins here");
		cursor->position += 4;
		return;
	}
	if (runs_into_zeros(cursor, chunk, cursor->position + size)) {
		begin_damage(cursor, cursor->position, SYNC_NO_BOUNDARY,
			     "a record runs into zeros");
		cursor->position += size;
		return;
	}
	const uint8_t *payload = at + size - payload_size(header);
	const struct event_class *class = choose_class(cursor, candidate, payload);

	report_damage(cursor, batch, time);
	cursor->sync = SYNC_OK;
	cursor->time = time;
	if (candidate->handling == HANDLE_LOST_RECORDS)
		add_loss(cursor, batch, payload, previous);
	if (cursor->wanted[class->index])
		add_event(batch, class, time, (int32_t)cursor->stream->cpu, header, at + size);
	cursor->position += size;
}

/* The hot loop: reads records up to @end for as long as there is nothing special about them. */
static void read_plain_records(struct xen_cursor *cursor, struct batch *batch, uint8_t *start,
			       const uint8_t *end)
{
	const struct xen_source *xen = cursor->xen;
	const bool *wanted = cursor->wanted;
	const int32_t cpu = (int32_t)cursor->stream->cpu;
	int64_t time = cursor->time;
	uint8_t *at = start;

	while (at < end && !batch_is_full(batch)) {
		uint32_t header = load32(at, XEN_SWAPPED);
		uint8_t *next = at + record_size(header);
		const struct xen_candidate *candidate = candidate_for(xen, header);
		int64_t tsc = header & HEADER_HAS_TSC ? record_tsc(at) : time;

		/* The last record, and one before zeros, are for runs_into_zeros(). */
		if (unlikely(next + 4 > end || !load32(next, false) ||
			     candidate->handling != HANDLE_PLAIN ||
			     (uint64_t)tsc - time > LONG_STEP || tsc < 0))
			break;
		time = tsc;
		if (wanted[candidate->class_index])
			add_event(batch, candidate->class, time, cpu, header, next);
		at = next;
	}
	cursor->time = time;
	cursor->position += at - start;
}

/* Returns false if the chunk ends inside a record. */
static bool read_records(struct xen_cursor *cursor, struct batch *batch,
			 const struct xen_chunk *chunk)
{
	uint64_t end = min(cursor->window_end, chunk->end);

	if (cursor->sync == SYNC_OK)
		read_plain_records(cursor, batch, chunk_at(chunk, cursor->position),
				   chunk_at(chunk, end));
	if (cursor->position == end || batch_is_full(batch))
		return true;
	uint8_t *at = chunk_at(chunk, cursor->position);
	uint64_t left = end - cursor->position;

	if (left >= 4 && left >= record_size(load32(at, XEN_SWAPPED))) {
		read_record(cursor, batch, chunk);
		return true;
	}
	if (end < cursor->window_end)
		return false;
	/* A hole is reported with its own cause. */
	if (end != next_hole_offset(cursor))
		begin_damage(cursor, cursor->position, SYNC_NO_TIME,
			     "a record runs past the end of its window");
	cursor->position = end;
	return true;
}

/* Enters the window at the cursor, or steps over it. False if the header is not all there. */
static bool read_window_header(struct xen_cursor *cursor, struct batch *batch,
			       const struct xen_chunk *chunk)
{
	const struct event_class *class = cursor->xen->window_class;
	const uint8_t *at = chunk_at(chunk, cursor->position);
	struct xen_window window;

	if (chunk->end - cursor->position < WINDOW_HEADER_SIZE)
		return false;
	if (!parse_window(at, &window)) {
		begin_damage(cursor, cursor->position, SYNC_NO_TIME,
			     "the file has changed since it was opened");
		cursor->position = cursor->extent.end;
		return true;
	}
	cursor->position += WINDOW_HEADER_SIZE;
	cursor->window_end = min(cursor->position + window.size, next_hole_offset(cursor));
	if (window.cpu != cursor->stream->cpu) {
		cursor->position = cursor->window_end;
		return true;
	}
	if (cursor->sync == SYNC_NO_BOUNDARY)
		cursor->sync = SYNC_NO_TIME;
	if (cursor->wanted[class->index] && !cursor->damage)
		batch_add(batch, class, cursor->time, (int32_t)window.cpu, at, WINDOW_HEADER_SIZE);
	return true;
}

/* Moves past holes and other CPUs' windows. Returns where to stop reading, or 0 at the end. */
static uint64_t find_next_chunk(struct xen_cursor *cursor)
{
	const struct xen_stream *stream = cursor->stream;
	bool is_over = false;

	for (;;) {
		cursor->position = max(cursor->position, cursor->extent.offset);
		if (cursor->hole < cursor->xen->holes.count &&
		    (is_over || cursor->position >= next_hole_offset(cursor))) {
			const struct xen_hole *hole = &cursor->xen->holes.items[cursor->hole++];

			begin_damage(cursor, hole->offset, SYNC_NO_TIME, hole->cause);
			cursor->position = max(cursor->position, hole->end);
		} else if (is_over) {
			return 0;
		} else if (cursor->position >= cursor->extent.end) {
			is_over = !extents_next(&stream->extents, &cursor->next_extent,
						&cursor->extent);
		} else {
			return min(cursor->extent.end, next_hole_offset(cursor));
		}
	}
}

static bool read_batch(struct cursor *base, struct batch *batch)
{
	struct xen_cursor *cursor = container_of(base, struct xen_cursor, cursor);

	for (size_t room = batch->chunk_size; room >= MAX_RECORD_SIZE && !batch_is_full(batch);) {
		uint64_t limit = find_next_chunk(cursor), start = cursor->position;
		size_t size = limit ? min(limit - start, (uint64_t)room) : 0;
		struct xen_chunk chunk = { batch_alloc(batch, size), start, start + size };
		bool goes_on =
			size && file_read(cursor->xen->file, start, chunk.data, size) == size;

		while (goes_on && cursor->position < chunk.end && !batch_is_full(batch))
			goes_on = cursor->position < cursor->window_end
					  ? read_records(cursor, batch, &chunk)
					  : read_window_header(cursor, batch, &chunk);
		if (cursor->position == start) {
			if (size)
				begin_damage(cursor, start, SYNC_NO_TIME,
					     "the rest of the file can no longer be read");
			report_damage(cursor, batch, max(cursor->time, cursor->xen->last_time));
			return false;
		}
		room -= size;
	}
	batch->watermark = cursor->time;
	return true;
}

static void close_cursor(struct cursor *base)
{
	free(container_of(base, struct xen_cursor, cursor));
}

static void seek(struct xen_cursor *cursor, int64_t begin)
{
	const struct xen_stream *stream = cursor->stream;
	size_t earlier = vector_count_below(&stream->seek_points, time, begin);

	if (earlier) {
		const struct xen_seek_point *point = &stream->seek_points.items[earlier - 1];

		cursor->cursor.start = cursor->time = point->time;
		cursor->position = point->offset;
		cursor->next_extent = point->extent;
		cursor->sync = SYNC_NO_TIME;
	}
	extents_next(&stream->extents, &cursor->next_extent, &cursor->extent);
	cursor->position = max(cursor->position, cursor->extent.offset);
	if (earlier)
		cursor->hole =
			vector_count_below(&cursor->xen->holes, offset, cursor->position + 1);
}

struct cursor *xen_open_cursor(const struct xen_source *xen, const struct cursor_request *request,
			       vendor_finder *find_vendor)
{
	const struct xen_stream *stream = &xen->streams.items[request->stream];
	struct xen_cursor *cursor = xmalloc(sizeof(*cursor));

	*cursor = (struct xen_cursor){ .cursor = { read_batch, close_cursor, TIME_MIN },
				       .xen = xen,
				       .stream = stream,
				       .wanted = request->wanted,
				       .find_vendor = find_vendor,
				       .time = stream->first_time };
	seek(cursor, request->begin);
	return &cursor->cursor;
}

int64_t xen_find_last_time(const struct xen_source *xen)
{
	AUTO_FREE bool *wanted = xcalloc(xen->source.classes.count, sizeof(*wanted));
	struct batch *batch = batch_create(TAIL_CHUNK_SIZE);
	int64_t last = 0;

	for (uint32_t i = 0; i < xen->streams.count; i++) {
		struct cursor *cursor =
			xen_open_cursor(xen, &(struct cursor_request){ i, TIME_MAX, wanted }, NULL);

		while (read_batch(cursor, batch))
			batch_reset(batch);
		batch_reset(batch);
		last = max(last, container_of(cursor, struct xen_cursor, cursor)->time);
		close_cursor(cursor);
	}
	batch_destroy(batch);
	return last;
}
