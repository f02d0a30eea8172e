/* Cursors for a stream of extents, and for the stream of gaps. */
#include <inttypes.h>

#include "formats/perf/record.h"

#define VISIT_CHUNK_SIZE (32 << 10)

/* The sort key of a record in an unsorted extent. */
struct record_key {
	int64_t time;
	uint32_t position;
};

struct perf_cursor {
	struct cursor cursor;
	const struct perf *perf;
	const bool *wanted;
	uint64_t wanted_kinds;
	const struct perf_extent *extent, *end;
	uint32_t done; /* Progress in the extent: bytes, or keys if it is unsorted. */
	/* An unsorted extent's bytes, and the keys of its wanted records in time order. */
	struct buffer bytes;
	VECTOR(struct record_key) keys, spare_keys;
};

static const struct file *file_of(const struct perf_cursor *cursor)
{
	return cursor->perf->regions.items[cursor->extent->region].file;
}

static void next_extent(struct perf_cursor *cursor)
{
	cursor->extent++;
	cursor->done = 0;
}

/* The scan found the extent valid, so the file has changed since or the disk is failing. */
static void abandon_extent(struct perf_cursor *cursor, struct batch *batch)
{
	const struct perf_extent *extent = cursor->extent;

	batch_add_damage(batch, &cursor->perf->source, NO_ID,
			 cursor->done ? extent->last : extent->first, extent->last,
			 file_of(cursor)->path, extent->offset,
			 "the records can no longer be read");
	next_extent(cursor);
}

void perf_replace_by_damage(const struct perf *perf, struct batch *batch, const char *path,
			    uint64_t offset)
{
	struct event sample = batch->events[--batch->count];

	batch_add_damage(batch, &perf->source, sample.cpu, sample.time, sample.time, path, offset,
			 "a sample of %s is too short for its fields", sample.class->name);
}

/* A tracepoint knows the thread even if it is exiting, or is outside perf's container. */
static void use_kernel_ids(const struct perf *perf, const struct perf_attribute *attribute,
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
		event->time =
			perf->last_time; /* See is_off_cpu_total(). Its CPU is synthesized too. */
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
		use_kernel_ids(perf, attribute, event);
	return is_sound;
}

bool perf_add_sample(const struct perf *perf, const uint8_t *record, struct batch *batch)
{
	bool swapped = perf->swapped;

	return add_sample(perf, NULL,
			  sample_attribute(perf, record, record_size(record, swapped), swapped),
			  record, batch, swapped);
}

static bool is_wanted_sideband(const struct perf_cursor *cursor, const uint8_t *record)
{
	uint32_t type = record_type(record, cursor->perf->swapped);
	enum perf_sideband sideband = perf_sideband_of(type);

	return sideband != SIDEBAND_NONE && cursor->wanted_kinds >> sideband & 1 &&
	       record_size(record, cursor->perf->swapped) >= perf_min_record_size(type);
}

/* @record is at @position in the extent. False if it is not what the scan saw. */
SPECIALIZED bool add_record(const struct perf_cursor *cursor, const uint8_t *record,
			    uint32_t position, struct batch *batch, bool swapped)
{
	uint32_t size = record_size(record, swapped);

	if (unlikely(record_type(record, swapped) != PERF_RECORD_SAMPLE)) {
		if (is_wanted_sideband(cursor, record))
			perf_add_sideband_event(cursor->perf, record, batch);
		return size >= RECORD_HEADER_SIZE;
	}
	const struct perf_attribute *attribute =
		sample_attribute(cursor->perf, record, size, swapped);

	if (likely(attribute) &&
	    unlikely(!add_sample(cursor->perf, cursor->wanted, attribute, record, batch, swapped)))
		perf_replace_by_damage(cursor->perf, batch, file_of(cursor)->path,
				       cursor->extent->offset + position);
	return attribute;
}

/*
 * The hot loop. Adds the tracepoint samples at @at that can be used in place with no further
 * checks, and returns the first record that is not such a sample.
 */
SPECIALIZED const uint8_t *add_plain_samples(const struct perf_cursor *cursor, const uint8_t *at,
					     const uint8_t *end, struct batch *batch, bool swapped)
{
	struct event *out = batch->events + batch->count, *full = batch->events + batch->capacity;
	const struct perf *perf = cursor->perf;
	const bool *wanted = cursor->wanted;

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
SPECIALIZED size_t add_records(const struct perf_cursor *cursor, const uint8_t *data, size_t size,
			       struct batch *batch, bool swapped)
{
	const uint8_t *at = data, *end = data + size;

	for (;; at += record_size(at, swapped)) {
		at = add_plain_samples(cursor, at, end, batch, swapped);
		if (batch_is_full(batch) || end - at < RECORD_HEADER_SIZE ||
		    record_size(at, swapped) > end - at ||
		    !add_record(cursor, at, cursor->done + (at - data), batch, swapped))
			return at - data;
	}
}

/* Reads about @budget bytes of a sorted extent into the batch, and uses them in place. */
static size_t read_in_order(struct perf_cursor *cursor, struct batch *batch, size_t budget)
{
	const struct perf_extent *extent = cursor->extent;
	bool swapped = cursor->perf->swapped;
	size_t wanted =
		min(max(budget, (size_t)RECORD_HEADER_SIZE), (size_t)extent->size - cursor->done);
	uint8_t *data = batch_alloc(batch, wanted);
	size_t size = file_read(file_of(cursor), extent->offset + cursor->done, data, wanted);

	if (size >= RECORD_HEADER_SIZE && record_size(data, swapped) > size) {
		wanted = min(record_size(data, swapped), extent->size - cursor->done);
		data = batch_alloc(batch, wanted);
		size = file_read(file_of(cursor), extent->offset + cursor->done, data, wanted);
	}
	size_t used = swapped ? add_records(cursor, data, size, batch, true)
			      : add_records(cursor, data, size, batch, false);

	cursor->done += used;
	if (!used)
		abandon_extent(cursor, batch);
	else if (cursor->done == extent->size)
		next_extent(cursor);
	return wanted;
}

static struct record_key *run_end(struct record_key *key, struct record_key *end)
{
	while (key < end && ++key < end && key[-1].time <= key->time)
		;
	return key;
}

/* Merges neighbouring runs until one is left. There are few, and equal times keep their order. */
static void sort_keys(struct perf_cursor *cursor)
{
	while (cursor->spare_keys.count < cursor->keys.count)
		vector_add(&cursor->spare_keys);
	for (bool is_sorted = cursor->keys.count < 2; !is_sorted;) {
		struct record_key *begin = cursor->keys.items, *end = begin + cursor->keys.count;
		struct record_key *out = cursor->spare_keys.items;

		for (struct record_key *left = begin; left < end;) {
			struct record_key *middle = run_end(left, end), *right = middle;
			struct record_key *stop = run_end(middle, end);

			is_sorted = left == begin && stop == end;
			while (left < middle && right < stop)
				*out++ = right->time < left->time ? *right++ : *left++;
			out = mempcpy(out, left, (middle - left) * sizeof(*out));
			out = mempcpy(out, right, (stop - right) * sizeof(*out));
			left = stop;
		}
		memcpy(begin, cursor->spare_keys.items, cursor->keys.count * sizeof(*begin));
	}
}

/* A ring that is written backward has its newest record first. */
static void reverse_keys(struct perf_cursor *cursor)
{
	for (size_t i = 0; i < cursor->keys.count / 2; i++) {
		struct record_key *a = &cursor->keys.items[i], *b = vector_last(&cursor->keys) - i,
				  kept = *a;

		*a = *b;
		*b = kept;
	}
}

static bool load_unsorted(struct perf_cursor *cursor)
{
	const struct perf *perf = cursor->perf;
	const uint32_t end = cursor->extent->size;
	uint8_t *data = (uint8_t *)buffer_reserve(&cursor->bytes, end);
	bool swapped = perf->swapped, is_backward = false;

	cursor->keys.count = 0;
	if (file_read(file_of(cursor), cursor->extent->offset, data, end) != end)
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
			if (cursor->wanted_kinds & attribute->kind)
				vector_push(&cursor->keys,
					    (struct record_key){
						    sample_time(attribute, record, swapped), at });
		} else if (is_wanted_sideband(cursor, record)) {
			vector_push(
				&cursor->keys,
				(struct record_key){ perf_sideband_info(perf, record).time, at });
		}
	}
	if (is_backward)
		reverse_keys(cursor);
	sort_keys(cursor);
	return true;
}

static size_t read_unsorted(struct perf_cursor *cursor, struct batch *batch, size_t budget)
{
	bool swapped = cursor->perf->swapped;
	size_t used = 0;

	if (!cursor->done && !load_unsorted(cursor)) {
		abandon_extent(cursor, batch);
		return budget;
	}
	while (cursor->done < cursor->keys.count && used < budget && !batch_is_full(batch)) {
		uint32_t position = cursor->keys.items[cursor->done++].position;
		const uint8_t *record = (const uint8_t *)cursor->bytes.data + position;
		uint32_t size = record_size(record, swapped);

		add_record(cursor, memcpy(batch_alloc(batch, size), record, size), position, batch,
			   swapped);
		used += size;
	}
	if (cursor->done == cursor->keys.count)
		next_extent(cursor);
	return used;
}

static bool find_wanted_extent(struct perf_cursor *cursor)
{
	while (cursor->extent < cursor->end && !(cursor->extent->kinds & cursor->wanted_kinds))
		cursor->extent++;
	return cursor->extent < cursor->end;
}

static bool read_stream(struct cursor *base, struct batch *batch)
{
	struct perf_cursor *cursor = container_of(base, struct perf_cursor, cursor);
	size_t used = 0;

	/* The last eighth of a chunk is not worth another read. */
	while (used < batch->chunk_size - batch->chunk_size / 8 && !batch_is_full(batch) &&
	       find_wanted_extent(cursor)) {
		size_t budget = batch->chunk_size - used;

		used += cursor->extent->unsorted ? read_unsorted(cursor, batch, budget)
						 : read_in_order(cursor, batch, budget);
	}
	if (!find_wanted_extent(cursor))
		return false;
	batch->watermark = cursor->extent->first;
	return true;
}

static void close_stream(struct cursor *base)
{
	struct perf_cursor *cursor = container_of(base, struct perf_cursor, cursor);

	buffer_free(&cursor->bytes);
	vector_free(&cursor->keys);
	vector_free(&cursor->spare_keys);
	free(cursor);
}

static uint64_t find_wanted_kinds(const struct perf *perf, const bool *wanted)
{
	uint64_t kinds = 0;

	for (enum perf_sideband sideband = 0; sideband < SIDEBAND_COUNT; sideband++)
		if (perf->sideband_classes[sideband] &&
		    wanted[perf->sideband_classes[sideband]->index])
			kinds |= 1ULL << sideband;
	vector_for_each(item, &perf->attributes) {
		const struct perf_attribute *attribute = *item;

		if (wanted[attribute->class->index] ||
		    (attribute->guest_class && wanted[attribute->guest_class->index]))
			kinds |= attribute->kind;
	}
	return kinds;
}

static struct cursor *open_stream(const struct perf *perf, const struct cursor_request *request)
{
	struct perf_cursor *cursor = xmalloc(sizeof(*cursor));
	const size_t *end = &perf->stream_ends.items[request->stream];
	const struct perf_extent *first = perf->extents.items + (request->stream ? end[-1] : 0);

	*cursor = (struct perf_cursor){ .cursor = { read_stream, close_stream, TIME_MIN },
					.perf = perf,
					.wanted = request->wanted,
					.wanted_kinds = find_wanted_kinds(perf, request->wanted),
					.extent = first,
					.end = perf->extents.items + *end };
	for (size_t left = cursor->end - first; left > 1; left -= left / 2)
		cursor->extent += cursor->extent[left / 2].first < request->begin ? left / 2 : 0;
	if (cursor->extent != first)
		cursor->cursor.start = cursor->extent->first;
	return &cursor->cursor;
}

struct perf_gap_cursor {
	struct cursor cursor;
	const struct perf *perf;
	size_t next;
};

void perf_add_gap_event(const struct perf *perf, const char *path, const struct perf_gap *gap,
			struct batch *batch)
{
	if (!gap->fault)
		batch_add_loss(batch, &perf->source, gap->cpu, gap->begin,
			       (struct gap){ gap->end, gap->events });
	else if (!gap->size)
		batch_add_damage(batch, &perf->source, gap->cpu, gap->begin, gap->end, path,
				 gap->offset, "%s", gap->fault);
	else
		batch_add_damage(batch, &perf->source, gap->cpu, gap->begin, gap->end, path,
				 gap->offset, "%s; %" PRIu64 " bytes are left out", gap->fault,
				 gap->size);
}

static bool read_gaps(struct cursor *cursor, struct batch *batch)
{
	struct perf_gap_cursor *gaps = container_of(cursor, struct perf_gap_cursor, cursor);
	const struct perf *perf = gaps->perf;

	while (gaps->next < perf->gaps.count && !batch_is_full(batch)) {
		const struct perf_gap *gap = &perf->gaps.items[gaps->next++];

		perf_add_gap_event(perf, perf->regions.items[gap->region].file->path, gap, batch);
	}
	return gaps->next < perf->gaps.count;
}

static void close_gaps(struct cursor *cursor)
{
	free(container_of(cursor, struct perf_gap_cursor, cursor));
}

struct cursor *perf_open_cursor(const struct source *source, const struct cursor_request *request)
{
	const struct perf *perf = container_of(source, struct perf, source);

	if (request->stream < perf->stream_ends.count)
		return open_stream(perf, request);
	struct perf_gap_cursor *gaps = xmalloc(sizeof(*gaps));

	*gaps = (struct perf_gap_cursor){ { read_gaps, close_gaps, TIME_MIN }, perf };
	return &gaps->cursor;
}

void perf_visit(const struct perf *perf, const bool *wanted,
		bool (*visit)(const struct event *event, void *context), void *context)
{
	struct batch *batch = batch_create(VISIT_CHUNK_SIZE);
	bool go_on = true;

	for (uint32_t stream = 0; go_on && stream < perf->stream_ends.count; stream++) {
		struct cursor *cursor =
			open_stream(perf, &(struct cursor_request){ stream, TIME_MIN, wanted });

		for (bool more = true; go_on && more;) {
			batch_reset(batch);
			more = read_stream(cursor, batch);
			for (uint32_t i = 0; go_on && i < batch->count; i++)
				go_on = event_is_gap(&batch->events[i]) ||
					visit(&batch->events[i], context);
		}
		close_stream(cursor);
	}
	batch_destroy(batch);
}
