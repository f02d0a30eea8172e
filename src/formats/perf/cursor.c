/* Reading a lane, or the holes. */
#include <inttypes.h>

#include "formats/perf/record.h"

#define VISIT_CHUNK_SIZE (32 << 10)

/* A record of a shuffled piece. */
struct perf_key {
	int64_t time;
	uint32_t position;
};

struct lane_cursor {
	struct cursor cursor;
	const struct perf *perf;
	const bool *wanted;
	uint64_t wanted_kinds;
	const struct perf_piece *piece, *end;
	uint32_t done; /* Of the piece: bytes, or keys if it is shuffled. */
	/* A shuffled piece, and its wanted records in order. */
	struct buffer bytes;
	VECTOR(struct perf_key) keys, spare_keys;
};

static const struct file *file_of(const struct lane_cursor *lane)
{
	return lane->perf->parts.items[lane->piece->part].file;
}

static void next_piece(struct lane_cursor *lane)
{
	lane->piece++;
	lane->done = 0;
}

/* The scan found the piece sound, so the file has changed since or the disk is failing. */
static void abandon_piece(struct lane_cursor *lane, struct batch *batch)
{
	const struct perf_piece *piece = lane->piece;

	batch_add_damage(batch, &lane->perf->source, NO_ID, lane->done ? piece->last : piece->first,
			 piece->last, file_of(lane)->path, piece->offset,
			 "the records can no longer be read");
	next_piece(lane);
}

void perf_replace_by_damage(const struct perf *perf, struct batch *batch, const char *path,
			    uint64_t offset)
{
	struct event sample = batch->events[--batch->count];

	batch_add_damage(batch, &perf->source, sample.cpu, sample.time, sample.time, path, offset,
			 "a sample of %s is too short for its fields", sample.class->name);
}

/* A tracepoint knows the thread even if it is exiting, or is outside perf's container. */
static void mend_ids(const struct perf *perf, const struct perf_attribute *attribute,
		     struct event *event)
{
	event->pid = perf_kernel_id(perf, event->pid);
	event->tid = perf_kernel_id(perf, event->tid);
	if (event->class->scopes[SCOPE_COMMON])
		event->tid = (int32_t)field_integer(&attribute->tracepoint->pid,
						    event_scope(event, SCOPE_COMMON));
}

/* @wanted is NULL for all. */
SPECIALIZED bool add_sample(const struct perf *perf, const bool *wanted,
			    const struct perf_attribute *attribute, const uint8_t *record,
			    struct batch *batch, bool swapped)
{
	const struct event_class *class = attribute->class;
	uint32_t size = record_size(record, swapped);
	bool is_sound = true;

	if (unlikely(attribute->guest_class) && record_is_of_guest(record, swapped))
		class = attribute->guest_class;
	if (wanted && !wanted[class->index])
		return true;
	struct event *event = batch_add(batch, class, sample_time(attribute, record, swapped),
					sample_cpu(attribute, record, swapped), record, size);

	if (unlikely(event->time < 0)) {
		event->time = perf->last_time; /* See is_off_cpu_total(). Its CPU is made up too. */
		event->cpu = NO_ID;
	}
	if (likely(attribute->sample.pid)) {
		event->pid = (int32_t)load32(record + attribute->sample.pid, swapped);
		event->tid = (int32_t)load32(record + attribute->sample.pid + 4, swapped);
	}
	if (attribute->shape == SHAPE_RAW) {
		uint32_t raw_size = min(sample_raw_size(attribute, record, swapped),
					size - attribute->sample.size);

		event->size = attribute->sample.size + raw_size;
		is_sound = raw_size >= attribute->min_raw_size;
	} else if (attribute->shape == SHAPE_VARIABLE) {
		is_sound = perf_repack_sample(perf, attribute, event);
	}
	if (likely(is_sound) && unlikely(event->tid == NO_ID || perf->is_in_container))
		mend_ids(perf, attribute, event);
	return is_sound;
}

bool perf_add_sample(const struct perf *perf, const uint8_t *record, struct batch *batch)
{
	bool swapped = perf->swapped;

	return add_sample(perf, NULL,
			  sample_attribute(perf, record, record_size(record, swapped), swapped),
			  record, batch, swapped);
}

static bool is_wanted_side_record(const struct lane_cursor *lane, const uint8_t *record)
{
	uint32_t type = record_type(record, lane->perf->swapped);
	enum perf_side side = perf_side_of(type);

	return side != SIDE_NONE && lane->wanted_kinds >> side & 1 &&
	       record_size(record, lane->perf->swapped) >= perf_side_min_size(type);
}

/* @record is at @position in the piece. False if it is not what the scan saw. */
SPECIALIZED bool add_record(const struct lane_cursor *lane, const uint8_t *record,
			    uint32_t position, struct batch *batch, bool swapped)
{
	uint32_t size = record_size(record, swapped);

	if (unlikely(record_type(record, swapped) != PERF_RECORD_SAMPLE)) {
		if (is_wanted_side_record(lane, record))
			perf_add_side_event(lane->perf, record, batch);
		return size >= RECORD_HEADER_SIZE;
	}
	const struct perf_attribute *attribute =
		sample_attribute(lane->perf, record, size, swapped);

	if (likely(attribute) &&
	    unlikely(!add_sample(lane->perf, lane->wanted, attribute, record, batch, swapped)))
		perf_replace_by_damage(lane->perf, batch, file_of(lane)->path,
				       lane->piece->offset + position);
	return attribute;
}

/*
 * Most of a trace: tracepoints' samples that need no copy and no second look. Takes those at the
 * start of @data, and returns the first record that is something else. All state is in locals.
 */
SPECIALIZED const uint8_t *add_plain_samples(const struct lane_cursor *lane, const uint8_t *at,
					     const uint8_t *end, struct batch *batch, bool swapped)
{
	struct event *out = batch->events + batch->count, *full = batch->events + batch->capacity;
	const struct perf *perf = lane->perf;
	const bool *wanted = lane->wanted;

	while (out < full && end - at >= RECORD_HEADER_SIZE &&
	       record_type(at, swapped) == PERF_RECORD_SAMPLE) {
		uint32_t size = record_size(at, swapped);
		const struct perf_attribute *attribute =
			size <= end - at ? sample_attribute(perf, at, size, swapped) : NULL;

		if (unlikely(!attribute || !attribute->is_plain))
			break;
		uint32_t raw_size = sample_raw_size(attribute, at, swapped);
		int32_t pid = (int32_t)load32(at + attribute->sample.pid, swapped);
		int32_t tid = (int32_t)load32(at + attribute->sample.pid + 4, swapped);

		if (unlikely(raw_size > size - attribute->sample.size ||
			     raw_size < attribute->min_raw_size || tid == NO_ID))
			break;
		if (wanted[attribute->class_index])
			*out++ = (struct event){ .time = sample_time(attribute, at, swapped),
						 .class = attribute->class,
						 .data = at,
						 .size = attribute->sample.size + raw_size,
						 .cpu = sample_cpu(attribute, at, swapped),
						 .tid = tid,
						 .pid = pid,
						 .vm = NO_ID,
						 .vcpu = NO_ID,
						 .batch = batch };
		__builtin_prefetch(at + PREFETCH_DISTANCE);
		__builtin_prefetch(at + PREFETCH_DISTANCE + CACHE_LINE_SIZE);
		at += size;
	}
	batch->count = out - batch->events;
	return at;
}

/* Returns how many of the @size bytes it used. */
SPECIALIZED size_t add_records(const struct lane_cursor *lane, const uint8_t *data, size_t size,
			       struct batch *batch, bool swapped)
{
	const uint8_t *at = data, *end = data + size;

	for (;; at += record_size(at, swapped)) {
		at = add_plain_samples(lane, at, end, batch, swapped);
		if (batch_is_full(batch) || end - at < RECORD_HEADER_SIZE ||
		    record_size(at, swapped) > end - at ||
		    !add_record(lane, at, lane->done + (at - data), batch, swapped))
			return at - data;
	}
}

/* Reads about @budget bytes of a piece that is in order, and uses them where they land. */
static size_t read_in_order(struct lane_cursor *lane, struct batch *batch, size_t budget)
{
	const struct perf_piece *piece = lane->piece;
	bool swapped = lane->perf->swapped;
	size_t wanted =
		min(max(budget, (size_t)RECORD_HEADER_SIZE), (size_t)piece->size - lane->done);
	uint8_t *data = batch_alloc(batch, wanted);
	size_t size = file_read(file_of(lane), piece->offset + lane->done, data, wanted);

	if (size >= RECORD_HEADER_SIZE && record_size(data, swapped) > size) {
		wanted = min(record_size(data, swapped), piece->size - lane->done);
		data = batch_alloc(batch, wanted);
		size = file_read(file_of(lane), piece->offset + lane->done, data, wanted);
	}
	size_t used = swapped ? add_records(lane, data, size, batch, true)
			      : add_records(lane, data, size, batch, false);

	lane->done += used;
	if (!used)
		abandon_piece(lane, batch);
	else if (lane->done == piece->size)
		next_piece(lane);
	return wanted;
}

static struct perf_key *run_end(struct perf_key *key, struct perf_key *end)
{
	while (key < end && ++key < end && key[-1].time <= key->time)
		;
	return key;
}

/* Merges neighbouring runs until one is left. There are few, and equal times keep their order. */
static void sort_keys(struct lane_cursor *lane)
{
	while (lane->spare_keys.count < lane->keys.count)
		vector_add(&lane->spare_keys);
	for (bool is_sorted = lane->keys.count < 2; !is_sorted;) {
		struct perf_key *begin = lane->keys.items, *end = begin + lane->keys.count;
		struct perf_key *out = lane->spare_keys.items;

		for (struct perf_key *left = begin; left < end;) {
			struct perf_key *middle = run_end(left, end), *right = middle;
			struct perf_key *stop = run_end(middle, end);

			is_sorted = left == begin && stop == end;
			while (left < middle && right < stop)
				*out++ = right->time < left->time ? *right++ : *left++;
			out = mempcpy(out, left, (middle - left) * sizeof(*out));
			out = mempcpy(out, right, (stop - right) * sizeof(*out));
			left = stop;
		}
		memcpy(begin, lane->spare_keys.items, lane->keys.count * sizeof(*begin));
	}
}

/* A ring that is written backward has its newest record first. */
static void reverse_keys(struct lane_cursor *lane)
{
	for (size_t i = 0; i < lane->keys.count / 2; i++) {
		struct perf_key *a = &lane->keys.items[i], *b = vector_last(&lane->keys) - i,
				kept = *a;

		*a = *b;
		*b = kept;
	}
}

static bool load_shuffled(struct lane_cursor *lane)
{
	const struct perf *perf = lane->perf;
	const uint32_t end = lane->piece->size;
	uint8_t *data = (uint8_t *)buffer_reserve(&lane->bytes, end);
	bool swapped = perf->swapped, is_backward = false;

	lane->keys.count = 0;
	if (file_read(file_of(lane), lane->piece->offset, data, end) != end)
		return false;
	for (uint32_t at = 0, size; end - at >= RECORD_HEADER_SIZE; at += size) {
		const uint8_t *record = data + at;

		size = record_size(record, swapped);
		if (size < RECORD_HEADER_SIZE || size > end - at)
			return false;
		if (likely(record_type(record, swapped) == PERF_RECORD_SAMPLE)) {
			const struct perf_attribute *attribute =
				sample_attribute(perf, record, size, swapped);

			if (!attribute)
				return false;
			is_backward = attribute->flags & FLAG_WRITE_BACKWARD;
			if (lane->wanted_kinds & attribute->kind)
				vector_push(&lane->keys,
					    (struct perf_key){
						    sample_time(attribute, record, swapped), at });
		} else if (is_wanted_side_record(lane, record)) {
			vector_push(&lane->keys,
				    (struct perf_key){ perf_side_stamp(perf, record).time, at });
		}
	}
	if (is_backward)
		reverse_keys(lane);
	sort_keys(lane);
	return true;
}

static size_t read_shuffled(struct lane_cursor *lane, struct batch *batch, size_t budget)
{
	bool swapped = lane->perf->swapped;
	size_t used = 0;

	if (!lane->done && !load_shuffled(lane)) {
		abandon_piece(lane, batch);
		return budget;
	}
	while (lane->done < lane->keys.count && used < budget && !batch_is_full(batch)) {
		uint32_t position = lane->keys.items[lane->done++].position;
		const uint8_t *record = (const uint8_t *)lane->bytes.data + position;
		uint32_t size = record_size(record, swapped);

		add_record(lane, memcpy(batch_alloc(batch, size), record, size), position, batch,
			   swapped);
		used += size;
	}
	if (lane->done == lane->keys.count)
		next_piece(lane);
	return used;
}

static bool find_wanted_piece(struct lane_cursor *lane)
{
	while (lane->piece < lane->end && !(lane->piece->kinds & lane->wanted_kinds))
		lane->piece++;
	return lane->piece < lane->end;
}

static bool read_lane(struct cursor *cursor, struct batch *batch)
{
	struct lane_cursor *lane = container_of(cursor, struct lane_cursor, cursor);
	size_t used = 0;

	/* The last eighth of a chunk is not worth another read. */
	while (used < batch->chunk_size - batch->chunk_size / 8 && !batch_is_full(batch) &&
	       find_wanted_piece(lane)) {
		size_t budget = batch->chunk_size - used;

		used += lane->piece->shuffled ? read_shuffled(lane, batch, budget)
					      : read_in_order(lane, batch, budget);
	}
	if (!find_wanted_piece(lane))
		return false;
	batch->watermark = lane->piece->first;
	return true;
}

static void close_lane(struct cursor *cursor)
{
	struct lane_cursor *lane = container_of(cursor, struct lane_cursor, cursor);

	buffer_free(&lane->bytes);
	vector_free(&lane->keys);
	vector_free(&lane->spare_keys);
	free(lane);
}

static uint64_t find_wanted_kinds(const struct perf *perf, const bool *wanted)
{
	uint64_t kinds = 0;

	for (enum perf_side side = 0; side < SIDE_COUNT; side++)
		if (perf->side_classes[side] && wanted[perf->side_classes[side]->index])
			kinds |= 1ULL << side;
	vector_for_each(item, &perf->attributes) {
		const struct perf_attribute *attribute = *item;

		if (wanted[attribute->class->index] ||
		    (attribute->guest_class && wanted[attribute->guest_class->index]))
			kinds |= attribute->kind;
	}
	return kinds;
}

static struct cursor *open_lane(const struct perf *perf, const struct cursor_request *request)
{
	struct lane_cursor *lane = xmalloc(sizeof(*lane));
	const size_t *end = &perf->lane_ends.items[request->stream];
	const struct perf_piece *first = perf->pieces.items + (request->stream ? end[-1] : 0);

	*lane = (struct lane_cursor){ .cursor = { read_lane, close_lane, TIME_MIN },
				      .perf = perf,
				      .wanted = request->wanted,
				      .wanted_kinds = find_wanted_kinds(perf, request->wanted),
				      .piece = first,
				      .end = perf->pieces.items + *end };
	for (size_t left = lane->end - first; left > 1; left -= left / 2)
		lane->piece += lane->piece[left / 2].first < request->begin ? left / 2 : 0;
	if (lane->piece != first)
		lane->cursor.start = lane->piece->first;
	return &lane->cursor;
}

struct hole_cursor {
	struct cursor cursor;
	const struct perf *perf;
	size_t next;
};

void perf_add_hole(const struct perf *perf, const char *path, const struct perf_hole *hole,
		   struct batch *batch)
{
	if (!hole->fault)
		batch_add_loss(batch, &perf->source, hole->cpu, hole->begin,
			       (struct gap){ hole->end, hole->events });
	else if (!hole->size)
		batch_add_damage(batch, &perf->source, hole->cpu, hole->begin, hole->end, path,
				 hole->offset, "%s", hole->fault);
	else
		batch_add_damage(batch, &perf->source, hole->cpu, hole->begin, hole->end, path,
				 hole->offset, "%s; %" PRIu64 " bytes are left out", hole->fault,
				 hole->size);
}

static bool read_holes(struct cursor *cursor, struct batch *batch)
{
	struct hole_cursor *holes = container_of(cursor, struct hole_cursor, cursor);
	const struct perf *perf = holes->perf;

	while (holes->next < perf->holes.count && !batch_is_full(batch)) {
		const struct perf_hole *hole = &perf->holes.items[holes->next++];

		perf_add_hole(perf, perf->parts.items[hole->part].file->path, hole, batch);
	}
	return holes->next < perf->holes.count;
}

static void close_holes(struct cursor *cursor)
{
	free(container_of(cursor, struct hole_cursor, cursor));
}

struct cursor *perf_open_cursor(const struct source *source, const struct cursor_request *request)
{
	const struct perf *perf = container_of(source, struct perf, source);

	if (request->stream < perf->lane_ends.count)
		return open_lane(perf, request);
	struct hole_cursor *holes = xmalloc(sizeof(*holes));

	*holes = (struct hole_cursor){ { read_holes, close_holes, TIME_MIN }, perf };
	return &holes->cursor;
}

void perf_visit(const struct perf *perf, const bool *wanted,
		bool (*visit)(const struct event *event, void *context), void *context)
{
	struct batch *batch = batch_create(VISIT_CHUNK_SIZE);
	bool go_on = true;

	for (uint32_t lane = 0; go_on && lane < perf->lane_ends.count; lane++) {
		struct cursor *cursor =
			open_lane(perf, &(struct cursor_request){ lane, TIME_MIN, wanted });

		for (bool more = true; go_on && more;) {
			batch_reset(batch);
			more = read_lane(cursor, batch);
			for (uint32_t i = 0; go_on && i < batch->count; i++)
				go_on = event_is_gap(&batch->events[i]) ||
					visit(&batch->events[i], context);
		}
		close_lane(cursor);
	}
	batch_destroy(batch);
}
