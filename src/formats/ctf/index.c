/*
 * Seek points, from LTTng's index files or else from the packets themselves.
 *
 * Events are always found by the packets' own headers, and a cursor checks a point before it
 * starts there. So a wrong index can cost time, but no event.
 */
#include "formats/ctf/stream.h"

#define INDEX_MAGIC 0xc1f1dcc1
#define INDEX_HEADER_SIZE 16
#define READ_SIZE (16 << 10)

/* An entry is big-endian u64s. Version 1.1 added the last two. */
enum {
	ENTRY_OFFSET,
	ENTRY_PACKET_BITS,
	ENTRY_CONTENT_BITS,
	ENTRY_BEGIN,
	ENTRY_END,
	ENTRY_DISCARDED,
	ENTRY_STREAM_CLASS,
	ENTRY_STREAM,
	ENTRY_SEQUENCE,
	ENTRY_WORDS,
};

struct ctf_indexer {
	struct ctf_stream *stream;
	uint32_t file;
	uint64_t spacing, since_point;
	struct ctf_packet_summary previous;
	bool at_file_start;
	bool stopped; /* Time went back, or the next packet cannot be found. */
};

static void add_packet(struct ctf_indexer *indexer, uint64_t offset, uint64_t size,
		       const struct ctf_packet_summary *summary)
{
	if (indexer->at_file_start && ctf_is_repeat(summary, &indexer->previous))
		return;
	indexer->at_file_start = false;
	indexer->stopped |= summary->begin < indexer->previous.begin ||
			    summary->begin > indexer->stream->class->clock.last_value;
	if (indexer->stopped)
		return;
	if (indexer->since_point >= indexer->spacing && summary->begin > indexer->previous.begin) {
		vector_push(&indexer->stream->points,
			    (struct ctf_seek_point){ summary->begin, offset, indexer->file,
						     indexer->previous });
		indexer->since_point = 0;
	}
	indexer->since_point += size;
	indexer->previous = *summary;
}

static uint64_t entry_word(const uint8_t *entry, size_t index)
{
	return load64(entry + 8 * index, !HOST_IS_BIG_ENDIAN);
}

/* Returns the size of an entry, or 0 if this is not an index that we know. */
static size_t read_index_header(const struct file *index)
{
	uint8_t header[INDEX_HEADER_SIZE];
	struct bytes bytes = { .data = header,
			       .size = file_read(index, 0, header, sizeof(header)),
			       .swapped = !HOST_IS_BIG_ENDIAN };
	uint32_t magic = bytes_u32(&bytes), major = bytes_u32(&bytes);

	bytes_take(&bytes, 4); /* The minor version. */
	uint32_t size = bytes_u32(&bytes);

	if (magic != INDEX_MAGIC || major != 1 || size < 8 * ENTRY_STREAM || size > READ_SIZE)
		return 0;
	return size;
}

/* Returns the offset up to which the entries cover @file. @first is its first packet. */
static uint64_t read_index(struct ctf_indexer *indexer, const struct file *index,
			   const struct file *file, const struct ctf_packet *first)
{
	size_t size = read_index_header(index), got;
	uint32_t roles = first->summary.roles;
	uint64_t at = INDEX_HEADER_SIZE, offset = 0;
	uint8_t entries[READ_SIZE];

	if (size < 8 * (size_t)ENTRY_WORDS)
		roles &= ~CTF_ROLE(CTF_SEQUENCE);
	while (size && (got = file_read(index, at, entries, sizeof(entries))) >= size) {
		for (const uint8_t *it = entries; got >= size;
		     it += size, got -= size, at += size) {
			uint64_t bytes = entry_word(it, ENTRY_PACKET_BITS) / 8;
			struct ctf_packet_summary summary = {
				.roles = roles,
				.begin = entry_word(it, ENTRY_BEGIN),
				.end = entry_word(it, ENTRY_END),
				.discarded = entry_word(it, ENTRY_DISCARDED),
				.sequence = roles & CTF_ROLE(CTF_SEQUENCE)
						    ? entry_word(it, ENTRY_SEQUENCE)
						    : 0,
			};

			if (entry_word(it, ENTRY_OFFSET) != offset || !bytes ||
			    bytes > file->size - offset || summary.end < summary.begin ||
			    summary.end > first->class->clock.last_value ||
			    (!offset && summary.begin != first->summary.begin))
				return offset;
			add_packet(indexer, offset, bytes, &summary);
			offset += bytes;
		}
	}
	return offset;
}

static struct file *open_index(const struct file *file, struct file_pool *files)
{
	const char *name = strrchr(file->path, '/') + 1;
	AUTO_FREE char *path =
		xasprintf("%.*sindex/%s.idx", (int)(name - file->path), file->path, name);
	struct file *index = NULL;

	error_free(file_open(files, path, &index));
	return index;
}

static bool read_own_packet(const struct ctf_indexer *indexer, struct ctf_packet_reader *reader,
			    const struct file *file, uint64_t offset, struct ctf_packet *packet)
{
	return ctf_read_packet(reader, file, offset, packet) &&
	       packet->class == indexer->stream->class;
}

static void index_file(struct ctf_indexer *indexer, struct ctf_packet_reader *reader,
		       const struct file *file, struct file_pool *files)
{
	struct ctf_packet packet;

	/* A time of under 64 bits depends on all earlier packets, so it allows no seeking. */
	if (!read_own_packet(indexer, reader, file, 0, &packet) ||
	    packet.framing.bits[CTF_TIMESTAMP] != 64) {
		indexer->stopped = true;
		return;
	}
	AUTO_FILE *index = open_index(file, files);
	uint64_t offset = index ? read_index(indexer, index, file, &packet) : 0;

	for (; offset < file->size && !indexer->stopped; offset += packet.size) {
		indexer->stopped = !read_own_packet(indexer, reader, file, offset, &packet);
		if (indexer->stopped)
			return;
		add_packet(indexer, offset, packet.size, &packet.summary);
	}
}

void ctf_index_stream(struct ctf_stream *stream, uint64_t spacing, struct file_pool *files)
{
	struct ctf_indexer indexer = { .stream = stream, .spacing = spacing };
	AUTO_PACKET_READER reader;

	ctf_packet_reader_init(&reader, stream->trace);
	if (stream->files.count == 1 && stream->files.items[0]->size <= spacing)
		return;
	for (; indexer.file < stream->files.count && !indexer.stopped; indexer.file++) {
		indexer.at_file_start = true;
		index_file(&indexer, &reader, stream->files.items[indexer.file], files);
	}
}

int64_t ctf_last_time(const struct ctf_source *source)
{
	int64_t last = TIME_MIN;

	vector_for_each(stream, &source->streams) {
		const struct file *file = *vector_last(&stream->files);
		const struct ctf_seek_point *point =
			stream->points.count ? vector_last(&stream->points) : NULL;
		uint64_t offset =
			point && point->file + 1 == stream->files.count ? point->offset : 0;
		AUTO_PACKET_READER reader;
		struct ctf_packet packet;

		ctf_packet_reader_init(&reader, stream->trace);
		for (; offset < file->size && (ctf_read_packet(&reader, file, offset, &packet) ||
					       ctf_find_packet(&reader, file, offset, &packet));
		     offset = packet.offset + packet.size)
			if (packet.framing.bits[CTF_TIMESTAMP] == 64)
				last = max(last, ctf_clock_time(&packet.class->clock,
								packet.summary.end));
	}
	return last;
}
