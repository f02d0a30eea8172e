/*
 * Follows "weft record -o -". As for a folder, the CTF reader decodes the packets into a private
 * source, and the manifest restores the original events from those.
 */
#include <inttypes.h>
#include <sys/stat.h>

#include "formats/ctf/growing.h"
#include "formats/merged/records.h"
#include "formats/merged/unfinished.h"
#include "formats/pipe/reader.h"
#include "formats/stream/folder.h"
#include "symbols/symbols.h"

/* The recorder's round. */
#define PERIOD (100 * NS_PER_MS)
/* Twice its largest ring. */
#define MAX_FRAME_SIZE (2ULL << 30)
#define MAX_HEAD_SIZE (256 << 20)
#define MAX_FILES (1 << 16)

struct followed_file {
	/* NULL until a record says that the file is a stream. */
	struct ctf_growing_stream *packets;
	struct feed_stream *stream;
	int32_t cpu;
	bool is_userspace;
	bool ends_in_gap; /* If the stream breaks off. */
	int64_t last;	  /* The time of its latest event. */
};

struct stream_follower {
	struct pipe_reader *reader;
	const char *path;
	struct stream_folder folder;
	VECTOR(struct followed_file) files; /* By file. */
	struct buffer manifest, symbols;
	json_tokener *tokener;

	struct ctf_catalog *catalog;
	struct ctf_growing_trace *trace;
	struct manifest_loader loader;
	source_list sources;
	struct source *source; /* Once the feed has it. */
	int64_t watermark, last;
	bool has_ended;
};

#define FAULT(self, ...) error_at((self)->path, (self)->reader->offset, __VA_ARGS__)

static struct error *add_stream(struct stream_follower *self, json_object *record)
{
	CLEANUP(arena_free) struct arena arena = { 0 };
	struct stream_record stream;

	TRY(attributes_load(stream_attributes, record, &arena, &stream));
	for (size_t file = 0; stream.file && file < self->files.count; file++) {
		struct followed_file *followed = &self->files.items[file];

		if (followed->packets || strcmp(stream.file, self->folder.names.items[file]) != 0)
			continue;
		const char *path = arena_printf(&arena, "%s: %s", self->path, stream.file);

		*followed = (struct followed_file){
			ctf_growing_stream_create(self->trace, path, true), NULL, stream.cpu,
			stream.userspace, stream_ends_in_gap(&stream, &self->loader.met_programs)
		};
		if (self->source)
			followed->stream = feed_add_stream(self->reader->feed, self->source,
							   followed->is_userspace);
		return NULL;
	}
	return error_new("a stream has no file");
}

static struct error *handle_thread(struct stream_follower *self, json_object *record, bool is_end)
{
	CLEANUP(arena_free) struct arena arena = { 0 };
	struct feed *feed = self->reader->feed;
	struct source *source = self->source;
	struct thread_record thread = { 0 };

	TRY(attributes_load(thread_attributes, record, &arena, &thread));
	if (!is_end) {
		feed_set_thread(feed, source, &thread);
		return NULL;
	}
	feed_end_thread(feed, source, thread.tid, thread.since);
	if (source->symbols && thread.tid == thread.pid) {
		feed_lock(feed);
		symbols_end_process(source->symbols, thread.since, thread.pid);
		feed_unlock(feed);
	}
	return NULL;
}

static struct error *handle_record(struct stream_follower *self, json_object *record)
{
	const char *type = json_as_text(json_object_object_get(record, "record")) ?: "";

	if (!strcmp(type, "stream"))
		return add_stream(self, record);
	if (self->source && (!strcmp(type, "thread") || !strcmp(type, "thread_end")))
		return handle_thread(self, record, strcmp(type, "thread") != 0);
	/* Watermark frames give the same progress sooner. */
	if (!strcmp(type, PROGRESS_RECORD))
		return NULL;
	if (self->sources.count && !strcmp(type, "source"))
		return error_new("a recording has only one source");
	feed_lock(self->reader->feed);
	struct error *error = loader_add_record(&self->loader, record);

	feed_unlock(self->reader->feed);
	return error;
}

/* NULL for a line that is not JSON. */
static json_object *next_record(struct stream_follower *self, struct bytes *lines)
{
	const char *line = (const char *)lines->data + lines->position;
	size_t room = min(bytes_left(lines), (size_t)MERGED_MAX_RECORD_SIZE);
	const char *end = room ? memchr(line, '\n', room) : NULL;

	json_tokener_reset(self->tokener);
	if (!end)
		return NULL;
	bytes_take(lines, end + 1 - line);
	return json_tokener_parse_ex(self->tokener, line, (int)(end + 1 - line));
}

static struct error *handle_records(struct stream_follower *self, struct bytes lines)
{
	while (bytes_left(&lines)) {
		AUTO_JSON *record = next_record(self, &lines);

		TRY(record ? handle_record(self, record)
			   : error_new("a record is cut short, or is not JSON"));
	}
	return NULL;
}

static struct error *update_classes(struct stream_follower *self)
{
	TRY(ctf_growing_update(self->trace, false));
	loader_add_ctf_classes(&self->loader);
	return NULL;
}

static struct error *load_manifest(struct stream_follower *self)
{
	struct bytes lines = { (const uint8_t *)buffer_text(&self->manifest), self->manifest.size };
	AUTO_JSON *header = next_record(self, &lines);

	TRY(merged_check_version(header));
	TRY(update_classes(self));
	TRY(handle_records(self, lines));
	return self->loader.ended ? NULL : error_new("the manifest is cut short");
}

/* Called once the manifest, the symbols and the metadata have come. Adds the source to the feed. */
static struct error *start(struct stream_follower *self)
{
	struct feed *feed = self->reader->feed;

	if (self->source)
		return NULL;
	TRY(error_prefix(load_manifest(self), "%s", self->path));
	buffer_free(&self->manifest);
	buffer_free(&self->symbols);
	struct source *source = self->source = self->sources.items[0];

	source->path = arena_strdup(&source->arena, self->path);
	source->stored = NULL;
	source->open_cursor = NULL;
	self->watermark = source->recorded_until;
	source->is_unfinished = false;
	feed->is_interleaved = true;
	feed_add_source(feed, source, PERIOD);
	vector_for_each(followed, &self->files)
		if (followed->packets)
			followed->stream = feed_add_stream(feed, source, followed->is_userspace);
	feed_set_ready(feed);
	return NULL;
}

static void handle_packets(struct stream_follower *self, struct followed_file *followed,
			   struct bytes data)
{
	ctf_growing_put_packets(followed->packets, data.data, data.size);
	for (bool more = true; more;) {
		struct batch *batch = feed_take_batch(followed->stream);

		more = ctf_growing_read(followed->packets, batch);
		merged_restore_batch(self->source, followed->cpu, batch);
		if (batch->count)
			followed->last = max(followed->last, batch->events[batch->count - 1].time);
		self->last = max(self->last, followed->last);
		feed_put_batch(followed->stream, batch);
	}
}

static struct error *buffer_preamble(struct stream_follower *self, struct buffer *head,
				     struct bytes data)
{
	if (self->source)
		return FAULT(self, "the manifest or the symbols go on after the first event");
	if (data.size > MAX_HEAD_SIZE - head->size)
		return FAULT(self, "the manifest or the symbols are past the limit of %d MiB",
			     MAX_HEAD_SIZE >> 20);
	buffer_add(head, data.data, data.size);
	return NULL;
}

static struct error *handle_data(struct stream_follower *self, uint32_t file, struct bytes data)
{
	const char *name = self->folder.names.items[file];
	AUTO_FREE char *symbols = xasprintf(MERGED_SYMBOLS, 0);

	if (!strcmp(name, MERGED_MANIFEST))
		return buffer_preamble(self, &self->manifest, data);
	if (!strcmp(name, symbols))
		return buffer_preamble(self, &self->symbols, data);
	if (!strcmp(name, "metadata")) {
		TRY(ctf_growing_add_metadata(self->trace, data.data, data.size));
		return self->source ? update_classes(self) : NULL;
	}
	TRY(start(self));
	if (!strcmp(name, MERGED_JOURNAL))
		return error_prefix(handle_records(self, data), "%s: offset %" PRIu64, self->path,
				    self->reader->offset);
	if (self->files.items[file].packets)
		handle_packets(self, &self->files.items[file], data);
	else if (data.size)
		feed_note(self->reader->feed, NOTE_WARNING,
			  "%s: %s: not of this trace, and left out", self->path, name);
	return NULL;
}

static struct error *handle_watermark(struct stream_follower *self, struct bytes data)
{
	int64_t time = (int64_t)bytes_u64(&data);

	if (data.overrun)
		return FAULT(self, "a watermark has no time");
	TRY(start(self));
	self->watermark = max(self->watermark, time);
	vector_for_each(followed, &self->files)
		if (followed->stream)
			feed_advance(followed->stream, time);
	return NULL;
}

static struct error *handle_frame(struct stream_follower *self, struct frame_header frame,
				  struct bytes data)
{
	switch (frame.type) {
	case FRAME_FILE:
		if (frame.size > STREAM_MAX_NAME_SIZE || frame.file != self->files.count)
			return FAULT(self, "a file's name is too long, or out of turn");
		if (frame.file == MAX_FILES)
			return FAULT(self, "past the limit of %d files", MAX_FILES);
		if (!stream_folder_add_file(&self->folder, (const char *)data.data, data.size))
			return FAULT(self, "a file cannot have the name \"%.*s\"", (int)data.size,
				     data.data);
		vector_add(&self->files);
		return NULL;
	case FRAME_DATA:
		if (frame.file >= self->files.count)
			return FAULT(self, "there is data for a file that has no name");
		return handle_data(self, frame.file, data)
			       ?: stream_folder_append(&self->folder, frame.file, data.data,
						       data.size);
	case FRAME_WATERMARK:
		return handle_watermark(self, data);
	case FRAME_END:
		self->has_ended = true;
		return start(self);
	default:
		return NULL;
	}
}

static struct error *truncation_error(struct stream_follower *self, const char *where)
{
	return self->reader->was_stopped ? NULL : FAULT(self, "the stream stops %s", where);
}

static struct error *handle_frames(struct stream_follower *self)
{
	struct pipe_reader *reader = self->reader;

	pipe_consume(reader, STREAM_SIGNATURE_SIZE);
	while (!self->has_ended) {
		if (!pipe_await_bytes(reader, sizeof(struct frame_header)))
			return truncation_error(self, "before its end");
		struct frame_header frame = frame_header_at(pipe_peek(reader).data);

		if (frame.size > MAX_FRAME_SIZE)
			return FAULT(self,
				     "a frame of %" PRIu64 " bytes is past the limit of %llu GiB",
				     frame.size, MAX_FRAME_SIZE >> 30);
		if (!pipe_await_bytes(reader, sizeof(frame) + frame.size))
			return truncation_error(self, "within a frame");
		TRY(handle_frame(self, frame,
				 (struct bytes){ pipe_peek(reader).data + sizeof(frame), frame.size,
						 .swapped = HOST_IS_BIG_ENDIAN }));
		pipe_consume(reader, sizeof(frame) + frame.size);
	}
	return pipe_peek(reader).size ? FAULT(self, "something follows the stream's end") : NULL;
}

static void add_last_gaps(struct stream_follower *self)
{
	struct gap gap = { max(self->last, self->watermark) };

	feed_note(self->reader->feed, NOTE_WARNING, UNFINISHED_NOTE, self->path);
	vector_for_each(followed, &self->files) {
		if (!followed->stream || !followed->ends_in_gap || !gap.end)
			continue;
		struct batch *batch = feed_take_batch(followed->stream);

		batch_add_loss(batch, self->source, followed->cpu,
			       max(followed->last, self->watermark), gap);
		feed_put_batch(followed->stream, batch);
	}
}

/* If the user stopped it between two rounds, the recording is complete up to there. */
static struct error *end_source(struct stream_follower *self)
{
	bool is_unfinished =
		!self->has_ended && (!self->reader->was_stopped || self->last > self->watermark);

	feed_lock(self->reader->feed);
	self->source->recorded_until = self->watermark;
	self->source->is_unfinished = is_unfinished;
	feed_unlock(self->reader->feed);
	if (is_unfinished)
		add_last_gaps(self);
	return self->has_ended ? NULL
			       : stream_folder_end(&self->folder, self->watermark, is_unfinished);
}

static void finish(struct stream_follower *self)
{
	vector_for_each(followed, &self->files) {
		ctf_growing_stream_destroy(followed->packets);
		if (followed->stream)
			feed_end_stream(followed->stream);
	}
	ctf_growing_destroy(self->trace);
	ctf_catalog_destroy(self->catalog);
	loader_free(&self->loader);
	if (!self->source && self->sources.count)
		source_destroy(self->sources.items[0]);
	if (!self->source && self->folder.path)
		stream_folder_remove(&self->folder);
	stream_folder_close(&self->folder);
	vector_free(&self->sources);
	vector_free(&self->files);
	buffer_free(&self->manifest);
	buffer_free(&self->symbols);
	json_tokener_free(self->tokener);
}

static struct error *follow(struct pipe_reader *reader)
{
	const char *path = reader->pipe->path, *save_path = reader->feed->save_path;
	struct stream_follower self = { reader, path };

	pipe_await_bytes(reader, STREAM_SIGNATURE_SIZE);
	TRY(stream_check_version(path, pipe_peek(reader).data, pipe_peek(reader).size));
	if (save_path && mkdir(save_path, 0700))
		return error_errno("%s", save_path);
	struct source *ctf = source_create(sizeof(*ctf), "ctf", path);

	self.tokener = json_tokener_new_ex(MERGED_MAX_RECORD_DEPTH);
	self.catalog = ctf_catalog_create(reader->feed, ctf, false);
	self.trace = ctf_growing_create(self.catalog, "metadata");
	loader_init(&self.loader, path, reader->pipe->options, &self.sources);
	self.loader.trace->ctf = ctf;
	self.loader.symbols = &self.symbols;
	struct error *error = stream_folder_open(&self.folder, save_path) ?: handle_frames(&self);
	struct error *failure = self.source ? end_source(&self) : NULL;

	finish(&self);
	return error_first(error, failure);
}

const struct pipe_format stream_pipe_format = { stream_has_signature, follow };
