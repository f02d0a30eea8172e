/*
 * Follows "perf record -o -". There is no file to index, so each of perf's rounds is held in memory
 * and sorted, up to the sorter's limit.
 */
#include <inttypes.h>
#include <time.h>

#include "formats/perf/decompress.h"
#include "formats/perf/gaps.h"
#include "formats/perf/tasks.h"
#include "formats/pipe/reader.h"
#include "formats/pipe/sorter.h"
#include "symbols/symbols.h"

/* After such a silence, the held records are released: between rounds, and within one. */
#define QUIET_AFTER_ROUND (100 * NS_PER_MS)
#define QUIET_IN_ROUND NS_PER_SECOND

enum perf_tag {
	TAG_RECORD, /* A record, preceded by its offset. */
	TAG_GAP,
};

/* The state of one level of records: the pipe's own, or those that are decompressed. */
struct perf_layer {
	struct perf_gap damage; /* Its fault is set until a record boundary is found. */
	uint64_t to_skip;
};

struct perf_follower {
	struct pipe_reader *reader;
	struct perf *perf;
	struct sorter sorter;
	struct perf_tasks tasks;
	struct perf_layer outer, inner;
	struct perf_decompressor decompressor;
	uint64_t compressed_at; /* The offset of the current compressed record. */

	struct gap_finder gaps;
	bool is_started, has_samples, is_between_rounds, warned_of_unknown, warned_of_deferred;
};

static void add_sideband_class(struct perf_follower *self, enum perf_sideband sideband)
{
	if (self->perf->sideband_classes[sideband])
		return;
	feed_lock(self->reader->feed);
	perf_add_sideband_class(self->perf, sideband);
	feed_unlock(self->reader->feed);
}

static void emit(struct sorter *sorter, const struct sorted_record *sorted, struct batch *batch)
{
	struct perf_follower *self = container_of(sorter, struct perf_follower, sorter);
	const struct perf *perf = self->perf;

	if (sorted->tag == TAG_GAP) {
		perf_add_gap_event(perf, perf->source.path, (const struct perf_gap *)sorted->data,
				   batch);
		return;
	}
	size_t size = sorted->size - sizeof(uint64_t);
	const uint8_t *record =
		memcpy(batch_alloc(batch, size), sorted->data + sizeof(uint64_t), size);

	if (record_type(record, perf->swapped) != PERF_RECORD_SAMPLE) {
		perf_add_sideband_event(perf, record, batch);
		perf_tasks_apply(&self->tasks, record, &batch->events[batch->count - 1]);
		/* Synthesized records have no time, and would make the timeline begin at 0. */
		if (sorted->time == TIME_MIN)
			batch->count--;
	} else if (!perf_add_sample(perf, record, batch)) {
		perf_replace_by_damage(perf, batch, perf->source.path, load64(sorted->data, false));
	}
}

/* Creates the classes and adds the source, once perf has sent all its header records. */
static struct error *start(struct perf_follower *self)
{
	struct feed *feed = self->reader->feed;
	struct perf *perf = self->perf;
	struct source *source = &perf->source;

	if (self->is_started)
		return NULL;
	if (!perf->attributes.count)
		return error_at(source->path, PIPE_HEADER_SIZE, "the recording describes no event");
	perf_index_ids(perf);
	perf->has_guest_samples = true;
	TRY(perf_describe(perf, self->reader->pipe->options));
	vector_for_each(attribute, &perf->attributes)
		if ((*attribute)->flags & FLAG_CONTEXT_SWITCH)
			add_sideband_class(self, SIDEBAND_SWITCH);
	source->threads_are_timed = perf->attributes.items[0]->trailer.time;
	symbols_set_origin(source->symbols, source->machine, source->kernel_release, time(NULL));
	self->is_started = true;
	feed_add_source(feed, source, SORTER_PERIOD);
	self->sorter.stream = feed_add_stream(feed, source, false);
	perf_tasks_start(&self->tasks);
	feed_set_ready(feed);
	return NULL;
}

static void hold_record(struct perf_follower *self, struct bytes record, int64_t time, int32_t cpu)
{
	uint8_t *copy = sorter_add(&self->sorter, time, TAG_RECORD, sizeof(uint64_t) + record.size);

	store64(copy, record.file_offset, false);
	memcpy(copy + sizeof(uint64_t), record.data, record.size);
	if (time > 0)
		perf_gaps_add_run(&self->gaps, &(struct perf_cpu_run){ 0, time, time, cpu });
}

/* A gap cannot begin before the events that were already released. */
static void hold_gap(struct gap_finder *gaps, struct perf_gap gap)
{
	struct perf_follower *self = container_of(gaps, struct perf_follower, gaps);

	gap.begin = max(gap.begin ?: gaps->earliest, self->sorter.released);
	gap.end = max(gap.begin, gap.end == TIME_MAX ? gaps->latest : gap.end);
	memcpy(sorter_add(&self->sorter, gap.begin, TAG_GAP, sizeof(gap)), &gap, sizeof(gap));
}

static struct error *take_sample(struct perf_follower *self, struct bytes record)
{
	const struct perf_attribute *attribute =
		sample_attribute(self->perf, record.data, record.size, record.swapped);

	TRY(start(self));
	self->has_samples = true;
	if (self->tasks.is_comparing)
		perf_tasks_compare_ids(&self->tasks, record.data);
	int64_t time = sample_time(attribute, record.data, record.swapped);

	if (is_off_cpu_total(attribute, time))
		hold_record(self, record, self->perf->last_time = self->gaps.latest, NO_ID);
	else
		hold_record(self, record, time, sample_cpu(attribute, record.data, record.swapped));
	return NULL;
}

static void take_kernel_record(struct perf_follower *self, uint32_t type, struct bytes record)
{
	enum perf_sideband sideband = perf_sideband_of(type);

	if (sideband != SIDEBAND_NONE) {
		struct perf_record_info info = perf_sideband_info(self->perf, record.data);

		add_sideband_class(self, sideband);
		hold_record(self, record, info.time ?: TIME_MIN, info.cpu);
	}
	if (perf_is_gap_record(type))
		perf_gaps_read(&self->gaps, record);
	if (type == RECORD_CALLCHAIN_DEFERRED && !self->warned_of_deferred) {
		feed_note(
			self->reader->feed, NOTE_WARNING,
			"%s: deferred call chains lack the user's callers while a pipe is followed; they are read from a file, such as that of --save",
			self->perf->source.path);
		self->warned_of_deferred = true;
	}
}

/* Only a sample shows whether the ids in earlier records are a container's. */
static bool may_release(const struct perf_follower *self)
{
	return self->is_started && (self->has_samples || !self->tasks.is_comparing);
}

static struct error *take_compressed(struct perf_follower *self, struct bytes record)
{
	struct perf_decompressor *decompressor = &self->decompressor;
	const char *path = self->perf->source.path;

	self->compressed_at = record.file_offset;
	TRY(decompressor_add(decompressor, NULL, path, record));
	return decompressor->has_failed
		       ? error_at(path, record.file_offset, "the compressed data is spoiled")
		       : NULL;
}

static struct error *take_user_record(struct perf_follower *self, uint32_t type,
				      struct bytes record, struct bytes extra)
{
	struct perf *perf = self->perf;

	if (type == RECORD_FINISHED_ROUND || type == RECORD_FINISHED_INIT) {
		TRY(start(self));
		if (type == RECORD_FINISHED_ROUND)
			perf_gaps_read(&self->gaps, record);
		perf_gaps_end_damage(&self->gaps, TIME_MAX);
		if (may_release(self))
			sorter_end_round(&self->sorter);
	} else if (self->is_started) {
		return NULL;
	} else if (type == RECORD_ATTR) {
		TRY(perf_read_attribute_record(perf, record));
	} else if (type == RECORD_TRACING_DATA) {
		perf_keep_tracing_data(perf, extra);
	} else {
		perf_read_header_record(perf, perf->source.path, record);
	}
	return NULL;
}

static struct error *take_record(struct perf_follower *self, struct perf_layer *layer,
				 struct bytes record, struct bytes extra)
{
	uint32_t type = record_type(record.data, record.swapped);
	const char *path = self->perf->source.path;

	self->is_between_rounds = type == RECORD_FINISHED_ROUND;
	/* --save keeps the decompressed records, since a compressed one may end within one. */
	if (is_compressed_type(type) && layer == &self->outer)
		return take_compressed(self, record);
	if (is_compressed_type(type))
		return error_at(path, self->compressed_at,
				"compressed data holds more compressed data");
	pipe_save(self->reader, record.data, record.size + extra.size);
	if (type == PERF_RECORD_SAMPLE) {
		TRY(take_sample(self, record));
	} else if (perf_is_unknown_type(type)) {
		if (!self->warned_of_unknown)
			feed_note(self->reader->feed, NOTE_WARNING,
				  "%s: records of types that Weft does not know are stepped over",
				  path);
		self->warned_of_unknown = true;
	} else if (type < RECORD_ATTR) {
		take_kernel_record(self, type, record);
	} else {
		TRY(take_user_record(self, type, record, extra));
	}
	if (!sorter_is_full(&self->sorter))
		return NULL;
	TRY(start(self));
	sorter_make_room(&self->sorter);
	return NULL;
}

static void begin_damage(struct perf_follower *self, struct perf_layer *layer, uint64_t offset,
			 const char *fault)
{
	layer->damage = (struct perf_gap){
		.fault = fault,
		.offset = layer == &self->outer ? offset : self->compressed_at,
	};
}

static void end_damage(struct perf_follower *self, struct perf_layer *layer)
{
	perf_gaps_add_damage(&self->gaps, layer->damage);
	layer->damage.fault = NULL;
}

/* Skips to the next record boundary. Unless @is_final, it waits for enough bytes to be sure. */
static void find_boundary(struct perf_follower *self, struct perf_layer *layer, struct bytes *bytes,
			  bool is_final)
{
	for (; bytes_left(bytes) > (is_final ? 0 : LARGEST_RECORD); layer->damage.size++) {
		struct bytes rest = *bytes;

		if (layer->damage.size &&
		    perf_is_record_boundary(self->perf, bytes_slice(&rest, bytes_left(&rest)))) {
			end_damage(self, layer);
			return;
		}
		bytes_take(bytes, 1);
	}
}

/* Without attributes, none of the kernel's records can be read. */
static struct error *check_described(const struct perf *perf, struct bytes rest)
{
	if (perf->attributes.count || rest.size < RECORD_HEADER_SIZE)
		return NULL;
	if (record_type(rest.data, rest.swapped) >= RECORD_ATTR) {
		const char *fault = perf_find_fault(perf, rest);

		if (!fault || fault == perf_cut_short)
			return NULL;
	}
	return error_at(perf->source.path, rest.file_offset, "the recording describes no event");
}

/* Takes the first record of @rest. @size stays 0 if that has not all come. */
static struct error *take_next(struct perf_follower *self, struct perf_layer *layer,
			       struct bytes rest, size_t *size)
{
	struct bytes record = rest;
	uint32_t type = record_type(record.data, record.swapped);

	record.size = record_size(record.data, record.swapped);
	bytes_take(&rest, record.size);
	uint64_t extra = type >= RECORD_ATTR ? perf_extra_data_size(record) : 0;

	if (type == RECORD_AUXTRACE) {
		layer->to_skip = extra;
		*size = record.size;
		return NULL;
	}
	if (extra > MAX_FEATURE_SIZE)
		return error_at(self->perf->source.path, record.file_offset,
				"the size of the tracepoint formats, %" PRIu64
				" bytes, is past the limit of %d MiB",
				extra, MAX_FEATURE_SIZE >> 20);
	if (extra > bytes_left(&rest))
		return NULL;
	*size = record.size + extra;
	return take_record(self, layer, record, bytes_slice(&rest, extra));
}

/* Takes all the whole records of @bytes. */
static struct error *take_records(struct perf_follower *self, struct perf_layer *layer,
				  struct bytes *bytes, bool is_final)
{
	for (;;) {
		size_t size = min(layer->to_skip, (uint64_t)bytes_left(bytes));

		bytes_take(bytes, size);
		layer->to_skip -= size;
		if (layer->damage.fault)
			find_boundary(self, layer, bytes, is_final);
		if (layer->damage.fault || !bytes_left(bytes))
			return NULL;
		struct bytes rest = *bytes;

		rest = bytes_slice(&rest, bytes_left(&rest));
		TRY(check_described(self->perf, rest));
		const char *fault = perf_find_fault(self->perf, rest);

		if (fault == perf_cut_short)
			return NULL;
		size = 0;
		if (fault)
			begin_damage(self, layer, rest.file_offset, fault);
		else
			TRY(take_next(self, layer, rest, &size));
		if (!fault && !size)
			return NULL;
		bytes_take(bytes, size);
	}
}

static struct error *take_pending(struct perf_follower *self, bool is_final)
{
	struct buffer *pending = &self->decompressor.pending;
	struct bytes bytes = { (const uint8_t *)pending->data, pending->size, 0,
			       self->compressed_at, self->perf->swapped };

	if (!pending->size)
		return NULL;
	TRY(take_records(self, &self->inner, &bytes, is_final));
	pending->size = bytes_left(&bytes);
	memmove(pending->data, bytes.data + bytes.position, pending->size);
	return NULL;
}

static struct error *take_decompressed(struct perf_decompressor *decompressor)
{
	return take_pending(container_of(decompressor, struct perf_follower, decompressor), false);
}

static struct error *take_input(struct perf_follower *self)
{
	struct pipe_reader *reader = self->reader;
	struct bytes bytes = pipe_peek(reader);
	bool is_final = reader->has_ended || reader->idle_ns >= QUIET_IN_ROUND;

	bytes.swapped = self->perf->swapped;
	struct error *error = take_records(self, &self->outer, &bytes, is_final);

	pipe_consume(reader, bytes.position);
	TRY(error ?: take_pending(self, is_final));
	if (may_release(self) &&
	    reader->idle_ns >= (self->is_between_rounds ? QUIET_AFTER_ROUND : QUIET_IN_ROUND)) {
		perf_gaps_end_damage(&self->gaps, TIME_MAX);
		sorter_release(&self->sorter, TIME_MAX);
	}
	return NULL;
}

static void end_layer(struct perf_follower *self, struct perf_layer *layer, uint64_t left)
{
	if (!layer->damage.fault && (left || layer->to_skip) && !self->reader->was_stopped)
		begin_damage(self, layer, self->reader->offset, perf_cut_short);
	layer->damage.size += left;
	if (layer->damage.fault)
		end_damage(self, layer);
}

static struct error *take_all(struct perf_follower *self)
{
	struct pipe_reader *reader = self->reader;

	pipe_save(reader, pipe_peek(reader).data, PIPE_HEADER_SIZE);
	pipe_consume(reader, PIPE_HEADER_SIZE);
	TRY(take_input(self));
	while (!reader->has_ended) {
		pipe_read_more(reader);
		TRY(take_input(self));
	}
	TRY(start(self));
	end_layer(self, &self->outer, pipe_peek(reader).size);
	end_layer(self, &self->inner, self->decompressor.pending.size);
	return NULL;
}

static struct error *follow(struct pipe_reader *reader)
{
	struct perf *perf = perf_create(reader->pipe->path, reader->pipe->options->symbol_paths);
	struct perf_follower self = {
		.reader = reader,
		.perf = perf,
		.sorter = SORTER_INIT(emit),
		.tasks = { .feed = reader->feed, .perf = perf },
		.gaps = { perf, hold_gap },
		.decompressor.take = take_decompressed,
	};

	perf->swapped = perf_is_swapped(pipe_peek(reader).data);
	struct error *error = take_all(&self);

	perf_gaps_end_region(&self.gaps);
	perf_gaps_finish(&self.gaps);
	sorter_finish(&self.sorter);
	error_free(decompressor_finish(&self.decompressor));
	perf_tasks_free(&self.tasks);
	if (!self.is_started)
		source_destroy(&perf->source);
	return error;
}

/* Accepts only the pipe form. A piped perf.data file has its formats at the end. */
static bool recognize(const uint8_t *head, size_t size)
{
	return size >= PIPE_HEADER_SIZE && perf_has_magic(head, size) &&
	       load64(head + 8, perf_is_swapped(head)) == PIPE_HEADER_SIZE;
}

const struct pipe_format perf_pipe_format = { recognize, follow };
