/* Reads a metadata file, strips any packet headers, and passes the text to the right parser. */
#include "formats/ctf/metadata/metadata.h"

#define PACKET_MAGIC 0x75d11d57
#define RECORD_SEPARATOR '\x1e'

#define PACKET_HEADER_SIZE 37

/* Moves the text of the packet at @bytes to the end of @text, which lies before it. */
static struct error *strip_packet(struct ctf_metadata *metadata, struct bytes *bytes,
				  struct buffer *text)
{
	const char *path = metadata->path;
	uint64_t offset = bytes_offset(bytes);
	uint32_t magic = bytes_u32(bytes);

	bytes_take(bytes, CTF_UUID_SIZE + 4); /* And the checksum. */
	uint32_t content = bytes_u32(bytes) / 8, total = bytes_u32(bytes) / 8;
	uint8_t compression = bytes_u8(bytes), encryption = bytes_u8(bytes);

	bytes_take(bytes, 1); /* The checksum's scheme. */
	uint8_t major = bytes_u8(bytes), minor = bytes_u8(bytes);

	if (bytes->overrun)
		return error_at(path, offset, "the file ends in the header of a metadata packet");
	if (magic != PACKET_MAGIC || content < PACKET_HEADER_SIZE || content > total)
		return error_at(path, offset, "the header of a metadata packet is spoiled");
	if (!(major == 1 && minor == 8) && major != 2)
		return error_at(path, offset, "a metadata packet is of CTF %u.%u, not 1.8 or 2",
				major, minor);
	if (compression || encryption)
		return error_at(path, offset, "a metadata packet is compressed or encrypted");
	size_t size = min((size_t)content - PACKET_HEADER_SIZE, bytes_left(bytes));

	vector_push(&metadata->packets,
		    (struct ctf_metadata_packet){ text->size, bytes_offset(bytes) });
	memmove(text->data + text->size, bytes_take(bytes, size), size);
	text->size += size;
	if (size < content - PACKET_HEADER_SIZE)
		return error_at(path, offset, "the file ends in a metadata packet");
	bytes_take(bytes, min((size_t)total - content, bytes_left(bytes)));
	return NULL;
}

static bool only_padding_is_left(const struct bytes *bytes)
{
	size_t left = bytes_left(bytes);

	return left < 4 && strspn((const char *)bytes->data + bytes->position, "\r\n") ==
				   strlen((const char *)bytes->data + bytes->position);
}

/* Leaves only the text in @text. Sets @order if that was in packets. */
static struct error *strip_packets(struct ctf_metadata *metadata, struct buffer *text,
				   enum ctf_order *order)
{
	struct bytes bytes = { .data = (const uint8_t *)buffer_text(text), .size = text->size };

	if (bytes.size < 4)
		return NULL;
	bytes.swapped = load32(bytes.data, false) != PACKET_MAGIC;
	if (load32(bytes.data, bytes.swapped) != PACKET_MAGIC)
		return NULL;
	*order = bytes.swapped != HOST_IS_BIG_ENDIAN ? CTF_BIG_ENDIAN : CTF_LITTLE_ENDIAN;
	text->size = 0;
	while (!only_padding_is_left(&bytes)) {
		struct error *error = strip_packet(metadata, &bytes, text);

		if (error && !text->size)
			return error;
		if (error) {
			vector_push(&metadata->faults, error);
			break;
		}
	}
	return NULL;
}

struct error *ctf_metadata_load(struct ctf_metadata *metadata, const struct file *file)
{
	enum ctf_order packet_order = CTF_TRACE_ORDER;
	AUTO_BUFFER buffer = { 0 };

	metadata->path = arena_strdup(&metadata->names, file->path);
	if (file->size > CTF_MAX_METADATA_SIZE)
		return error_at(file->path, 0, "the metadata is larger than the limit of %d MB",
				CTF_MAX_METADATA_SIZE >> 20);
	TRY(file_load(file, 0, file->size, "the metadata", &buffer));
	TRY(strip_packets(metadata, &buffer, &packet_order));
	const char *text = buffer_text(&buffer);

	metadata->size = buffer.size;
	if (!buffer.size)
		return error_at(file->path, 0, "the metadata is empty");
	if (text[strspn(text, " \t\r\n")] == RECORD_SEPARATOR)
		return ctf_parse_json(metadata, text);
	TRY(ctf_parse_tsdl(metadata, text));
	if (packet_order && packet_order != metadata->order)
		vector_push(&metadata->faults,
			    error_at(file->path, 0,
				     "the metadata's packets are not in the trace's byte order"));
	return NULL;
}
