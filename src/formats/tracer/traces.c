#include "formats/tracer/traces.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/units.h"
#include "formats/tracer/consumer.h"
#include "symbols/symbols.h"

#define FUNCTION_EVENTS "weft:function_"

/* One ring's file, which is read with pread(). */
struct ring_file {
	struct process_header header; /* Only ring 0 has more than the ring's part. */
	char *path;
	int descriptor;
	struct ring_reader reader;
};

bool is_tracer_trace(const struct ctf_metadata *metadata)
{
	return !strcmp(ctf_environment(metadata, "tracer_name") ?: "", TRACER_NAME);
}

static void close_ring(struct ring_file *ring)
{
	if (ring->descriptor >= 0)
		close(ring->descriptor);
	free(ring->path);
}

/* A ring is removed once it has been drained, so it is no fault if there is none. */
static bool open_ring(struct ring_file *ring, const char *folder, uint32_t number,
		      struct source *source)
{
	ring->path = xasprintf("%s/" RING_FILE, folder, number);
	ring->descriptor = open(ring->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	if (ring->descriptor < 0) {
		if (errno != ENOENT)
			source_note_damage(source, error_errno("%s", ring->path));
		return false;
	}
	bool has_header = pread(ring->descriptor, &ring->header, sizeof(ring->header), 0) ==
			  sizeof(ring->header);

	return weft_ring_open(&ring->reader, &ring->header.ring, ring->descriptor,
			      has_header ? RING_HEADER_SIZE : 0) ||
	       !source_note_damage(source, error_at(ring->path, 0, "%s; its events are left out",
						    ring->reader.problem));
}

/* The skipped packet number makes the CTF reader mark the gap. */
static void note_corruption(struct ring_file *ring, struct source *source, uint64_t position,
			    bool is_first)
{
	struct ring_reader *reader = &ring->reader;

	reader->progress.packets++;
	if (is_first)
		source_note_damage(
			source, error_at(ring->path,
					 reader->size ? RING_HEADER_SIZE + position % reader->size
						      : offsetof(struct ring_header, head),
					 "%s; some of its events are left out", reader->problem));
}

static struct error *convert(struct ring_file *ring, const struct tracer_packet *prototype,
			     struct source *source, struct file **packets)
{
	AUTO_FREE char *buffer = xmalloc(MAX_PACKETS_SIZE);
	unsigned faults = 0;

	for (;;) {
		uint64_t position = ring->reader.progress.chunk;
		size_t size = 0;
		enum ring_status status =
			weft_ring_take_packets(&ring->reader, prototype, buffer, &size);

		if (status == RING_EMPTY)
			return NULL;
		if (status == RING_CORRUPT)
			note_corruption(ring, source, position, !faults++);
		if (size && !*packets)
			TRY(file_create_temporary(ring->path, packets));
		if (size)
			TRY(file_append(*packets, buffer, size));
	}
}

static void add_undrained_ring(const char *folder, const struct tracer_packet *prototype,
			       struct source *source, undrained_ring_list *undrained_rings)
{
	CLEANUP(close_ring) struct ring_file ring = { 0 };
	struct stat status = { 0 };

	if (!open_ring(&ring, folder, prototype->stream, source))
		return;
	struct undrained_ring *undrained = vector_add(undrained_rings);

	undrained->stream_path = xasprintf("%s/" STREAM_FILE, folder, prototype->stream);
	undrained->stream_size = ring.reader.progress.stream_size;
	stat(undrained->stream_path, &status);
	if ((uint64_t)status.st_size < undrained->stream_size)
		source_note_damage(source, error_at(undrained->stream_path, status.st_size,
						    "the file ends, but had %" PRIu64 " bytes",
						    undrained->stream_size));
	source_note_damage(source, convert(&ring, prototype, source, &undrained->packets));
}

void tracer_find_undrained_rings(const char *folder, struct source *source,
				 undrained_ring_list *undrained_rings)
{
	CLEANUP(close_ring) struct ring_file first = { 0 };

	if (!open_ring(&first, folder, 0, source))
		return;
	struct tracer_packet prototype = { .pid = first.header.pid,
					   .namespace = first.header.namespace };
	uint32_t count = first.header.ring_count;

	if (!count || count > MAX_RINGS) {
		source_note_damage(source,
				   error_at(first.path, offsetof(struct process_header, ring_count),
					    "the number of rings is out of range"));
		count = MAX_RINGS;
	}
	for (; prototype.stream < count; prototype.stream++)
		add_undrained_ring(folder, &prototype, source, undrained_rings);
	source_note(source, NOTE_INFO,
		    "%s: the process crashed or still runs; its last events come from its rings",
		    folder);
}

/* See put_code() in tracer/metadata.c. */
static bool parse_code(const char *text, struct code_map *map)
{
	char id[2 * sizeof(map->build_id) + 1] = "";
	uint64_t since;
	int path = 0;

	sscanf(text, "%15" SCNx64 " %" SCNx64 " %" SCNx64 " %" SCNx64 " %40[0-9a-f] %n", &since,
	       &map->start, &map->size, &map->offset, id, &path);
	if (!path)
		return false;
	for (size_t i = 0; i < sizeof(map->build_id); i++)
		map->build_id.bytes[i] = strtoul((char[]){ id[2 * i], id[2 * i + 1], 0 }, NULL, 16);
	map->since = add_saturating(map->since, (int64_t)since);
	map->path = text + path;
	return true;
}

void tracer_add_symbols(const struct ctf_metadata *metadata, int64_t origin,
			const char *const *symbol_paths, struct source *source)
{
	int32_t pid = (int32_t)strtol(ctf_environment(metadata, "vpid") ?: "", NULL, 10);

	for (unsigned i = 0;; i++) {
		AUTO_FREE char *key = xasprintf("code_%u", i);
		struct code_map map = { origin, pid };

		if (!parse_code(ctf_environment(metadata, key) ?: "", &map))
			return;
		source->symbols = source->symbols ?: symbols_create(symbol_paths);
		symbols_add_map(source->symbols, &map);
	}
}

void tracer_mark_addresses(struct source *source)
{
	vector_for_each(class, &source->classes) {
		const struct field *field = field_member((*class)->scopes[SCOPE_PAYLOAD], "addr");

		if (field && field_is_integer(field) && source->symbols &&
		    !strncmp((*class)->name, FUNCTION_EVENTS, strlen(FUNCTION_EVENTS)))
			((struct field *)field)->display = DISPLAY_SYMBOL;
	}
}
