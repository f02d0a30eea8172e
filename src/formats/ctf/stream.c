#include "formats/ctf/stream.h"

#include <sys/stat.h>

#include "formats/tracer/traces.h"

/* A stream file, and what its first packet says of it. */
struct stream_file {
	struct file *file;
	size_t name_at; /* In the file's path. */
	const struct ctf_stream_class *class;
	bool has_id; /* It has a stream id and a time, so it can be joined to other files. */
	uint64_t id, begin, sequence;
	size_t name_order;
	bool lacks_start;
};

struct stream_collector {
	struct ctf_source *source;
	struct file_pool *files;
	struct ctf_packet_reader reader;
	VECTOR(struct stream_file) found_files;
	undrained_ring_list undrained_rings; /* Of the folder that is being collected. */
	bool found_any;			     /* Any file was found, even an empty one. */
};

static bool read_first_packet(struct stream_collector *collector, const struct file *file,
			      struct ctf_packet *packet)
{
	if (ctf_read_packet(&collector->reader, file, 0, packet))
		return true;
	struct error *error =
		error_at(file->path, 0, "%s; the file is left out", collector->reader.problem);

	/* If there is a later packet, the cursor will report the damage where it meets it. */
	if (!ctf_find_packet(&collector->reader, file, 1, packet))
		return !source_note_damage(&collector->source->source, error);
	error_free(error);
	return true;
}

static void add_stream_file(struct stream_collector *collector, struct file *file, size_t name_at)
{
	struct ctf_packet packet;

	if (!file->size || !read_first_packet(collector, file, &packet)) {
		file_close(file);
		return;
	}
	const struct ctf_framing *framing = &packet.framing;
	const struct ctf_metadata *metadata = &collector->reader.trace->metadata;

	if (ctf_has(framing, CTF_UUID) && metadata->has_uuid &&
	    memcmp(framing->uuid, metadata->uuid, CTF_UUID_SIZE) != 0)
		source_note(
			&collector->source->source, NOTE_WARNING,
			"%s: its UUID is not the metadata's; if it is from another trace, its events are misread",
			file->path);
	vector_push(&collector->found_files, (struct stream_file){
						     .file = file,
						     .name_at = name_at,
						     .class = packet.class,
						     .has_id = ctf_has(framing, CTF_STREAM_ID) &&
							       ctf_has(framing, CTF_TIMESTAMP),
						     .id = framing->values[CTF_STREAM_ID],
						     .begin = packet.summary.begin,
						     .sequence = packet.summary.sequence,
						     .name_order = collector->found_files.count,
						     .lacks_start = packet.offset,
					     });
}

static struct error *add_file(struct stream_collector *collector, const char *path, size_t name_at)
{
	struct stat status;
	struct file *file;

	if (!stat(path, &status) && (!S_ISREG(status.st_mode) || !status.st_size))
		return NULL;
	if (collector->found_files.count >= CTF_MAX_FILES)
		return error_new("%s: the trace has more files than the limit of %d", path,
				 CTF_MAX_FILES);
	if (source_note_damage(&collector->source->source,
			       file_open(collector->files, path, &file)))
		return NULL;
	vector_for_each(undrained, &collector->undrained_rings)
		if (!strcmp(undrained->stream_path, path))
			file->size = min(file->size, undrained->stream_size);
	add_stream_file(collector, file, name_at);
	return NULL;
}

static struct error *add_folder(struct stream_collector *collector, const char *folder,
				size_t name_at)
{
	CLEANUP(arena_free) struct arena arena = { 0 };
	AUTO_FREE string_list paths = { 0 };

	if (!list_folder(folder, &arena, &paths))
		return error_errno("%s", folder);
	vector_for_each(path, &paths) {
		if (*basename(*path) == '.' || !strcmp(basename(*path), "metadata"))
			continue;
		collector->found_any = true;
		TRY(add_file(collector, *path, name_at));
	}
	return NULL;
}

/* The rings are read before the files, since the files can only grow meanwhile. */
static struct error *add_tracer_folder(struct stream_collector *collector, const char *folder)
{
	tracer_find_undrained_rings(folder, &collector->source->source,
				    &collector->undrained_rings);
	struct error *error = add_folder(collector, folder, strlen(folder) + 1);

	vector_for_each(undrained, &collector->undrained_rings) {
		if (undrained->packets)
			add_stream_file(collector, undrained->packets, strlen(folder) + 1);
		free(undrained->stream_path);
	}
	vector_free(&collector->undrained_rings);
	return error;
}

static struct error *collect(struct stream_collector *collector, const char *folder,
			     const char *subfolder)
{
	AUTO_FREE char *inner = subfolder ? xasprintf("%s/%s", folder, subfolder) : NULL;

	if (is_tracer_trace(&collector->reader.trace->metadata))
		return add_tracer_folder(collector, folder);
	TRY(add_folder(collector, folder, strlen(folder) + 1));
	if (inner && is_folder(inner))
		TRY(add_folder(collector, inner, strlen(folder) + 1));
	return NULL;
}

/* Sorts streams in the order in which babeltrace2 breaks ties, and their files by time. */
static int by_stream_then_time(const void *left, const void *right)
{
	const struct stream_file *a = left, *b = right;
	int order = three_way(a->class->id, b->class->id) ?: three_way(a->id, b->id);

	order = order ?: three_way(a->has_id, b->has_id);
	if (!order && a->has_id)
		order = three_way(a->begin, b->begin) ?: three_way(a->sequence, b->sequence);
	return order ?: three_way(a->name_order, b->name_order);
}

static bool continues_stream(const struct stream_file *found, const struct stream_file *previous)
{
	return found->has_id && previous->has_id && found->class == previous->class &&
	       found->id == previous->id;
}

static void group_into_streams(struct stream_collector *collector)
{
	struct ctf_source *source = collector->source;
	int64_t earliest = TIME_MAX;

	vector_sort(&collector->found_files, by_stream_then_time);
	vector_for_each(found, &collector->found_files)
		earliest = min(earliest, ctf_clock_time(&found->class->clock, found->begin));
	vector_for_each(found, &collector->found_files) {
		if (found == collector->found_files.items || !continues_stream(found, found - 1))
			vector_push(
				&source->streams,
				(struct ctf_stream){
					.trace = collector->reader.trace,
					.class = found->class,
					.name = found->file->path + found->name_at,
					.first_time = found->lacks_start
							      ? earliest
							      : ctf_clock_time(&found->class->clock,
									       found->begin),
				});
		vector_push(&vector_last(&source->streams)->files, found->file);
	}
}

struct error *ctf_add_streams(struct ctf_source *source, const struct ctf_trace *trace,
			      const char *subfolder, struct file_pool *files)
{
	struct stream_collector collector = { .source = source, .files = files };
	struct error *error = NULL;

	ctf_packet_reader_init(&collector.reader, trace);
	vector_for_each(folder, &trace->folders)
		error = error ?: collect(&collector, *folder, subfolder);
	group_into_streams(&collector);
	ctf_packet_reader_free(&collector.reader);
	vector_free(&collector.found_files);
	if (!error && trace->lacks_streams && !collector.found_any)
		return error_at(trace->metadata.path, 0,
				"the metadata declares no data stream class");
	if (!error && source->streams.count > CTF_MAX_STREAMS)
		return error_new("%s: there are more streams than the limit of %d",
				 source->source.path, CTF_MAX_STREAMS);
	return error;
}

void ctf_stream_free(struct ctf_stream *stream)
{
	vector_for_each(file, &stream->files)
		file_close(*file);
	vector_free(&stream->files);
	vector_free(&stream->points);
}
