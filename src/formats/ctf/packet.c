#include "formats/ctf/packet.h"

#include <inttypes.h>
#include <stdio.h>

enum {
	USUAL_HEADER_SIZE = 256,
	LARGEST_HEADER_SIZE = 1 << 20,
	SEARCH_WINDOW = 64 << 10,
};

void ctf_packet_reader_init(struct ctf_packet_reader *reader, const struct ctf_trace *trace)
{
	*reader = (struct ctf_packet_reader){ .trace = trace };
	reader->slots = xcalloc(trace->slot_count + 1, sizeof(*reader->slots));
}

void ctf_packet_reader_free(struct ctf_packet_reader *reader)
{
	free(reader->slots);
	buffer_free(&reader->input);
	buffer_free(&reader->output);
}

PRINTF(2, 3)
static enum ctf_status refuse(struct ctf_packet_reader *reader, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(reader->problem, sizeof(reader->problem), format, arguments);
	va_end(arguments);
	return CTF_INVALID;
}

static enum ctf_status find_stream_class(struct ctf_packet_reader *reader,
					 const struct ctf_framing *framing,
					 struct ctf_packet *packet)
{
	const struct ctf_trace *trace = reader->trace;
	uint64_t id = framing->values[CTF_STREAM_CLASS_ID];

	if (ctf_has(framing, CTF_MAGIC) && framing->values[CTF_MAGIC] != CTF_PACKET_MAGIC)
		return refuse(reader,
			      "a packet starts with 0x%08" PRIx64 ", not CTF's magic number",
			      framing->values[CTF_MAGIC]);
	if (!ctf_has(framing, CTF_STREAM_CLASS_ID) && trace->stream_classes.count == 1)
		packet->class = trace->stream_classes.items[0];
	else
		packet->class = map_get(&trace->stream_classes_by_id, id);
	if (!packet->class)
		return refuse(reader, "a packet is of stream %" PRIu64 ", which is not declared",
			      id);
	return CTF_DONE;
}

/* A packet with no sizes is the rest of its file. If it has only one size, that serves as both. */
static enum ctf_status read_sizes(struct ctf_packet_reader *reader, uint64_t bytes_left,
				  struct ctf_packet *packet)
{
	const struct ctf_framing *framing = &packet->framing;
	uint64_t total = framing->values[CTF_PACKET_SIZE];
	uint64_t content = framing->values[CTF_CONTENT_SIZE];

	if (!ctf_has(framing, CTF_PACKET_SIZE))
		total = ctf_has(framing, CTF_CONTENT_SIZE) ? ctf_align(content, 8) : 8 * bytes_left;
	if (!ctf_has(framing, CTF_CONTENT_SIZE))
		content = total;
	if (total % 8 || !total || total > INT64_MAX || content > total ||
	    content < packet->events_start)
		return refuse(reader,
			      "a packet's size and content size, %" PRIu64 " and %" PRIu64
			      " bits, are impossible",
			      total, content);
	packet->size = total / 8;
	packet->events_end = content;
	return CTF_DONE;
}

static enum ctf_status summarize(struct ctf_packet_reader *reader, uint64_t clock,
				 struct ctf_packet *packet)
{
	const struct ctf_framing *framing = &packet->framing;
	uint64_t last_value = packet->class->clock.last_value, end = clock;

	if (clock > last_value)
		return refuse(reader, "the time of a packet is out of range");
	if (ctf_has(framing, CTF_END_TIMESTAMP))
		end = ctf_advance_clock(clock, framing->values[CTF_END_TIMESTAMP],
					ctf_mask(framing->bits[CTF_END_TIMESTAMP]));
	/* After lttng-crash, the end of the last packet is zero. */
	if (end < clock || end > last_value)
		end = clock;
	packet->summary = (struct ctf_packet_summary){
		.roles = framing->roles,
		.begin = clock,
		.end = end,
		.discarded = framing->values[CTF_DISCARDED],
		.sequence = framing->values[CTF_SEQUENCE],
	};
	return CTF_DONE;
}

static enum ctf_status decode(struct ctf_packet_reader *reader, struct ctf_decoder *decoder,
			      struct ctf_packet *packet)
{
	enum ctf_status status =
		ctf_decode(decoder, &reader->trace->packet_header, &packet->context);

	status = status ?: find_stream_class(reader, &decoder->framing, packet);
	if (!status && packet->class == reader->clock_owner)
		decoder->clock = reader->clock;
	status = status ?: ctf_decode(decoder, &packet->class->packet_context, &packet->context);
	if (decoder->problem)
		return refuse(reader, "in a packet's header, %s", decoder->problem);
	packet->framing = decoder->framing;
	packet->events_start = decoder->position;
	packet->ends_big_endian = decoder->was_big_endian;
	return status;
}

bool ctf_read_packet(struct ctf_packet_reader *reader, const struct file *file, uint64_t offset,
		     struct ctf_packet *packet)
{
	packet->offset = offset;
	for (size_t size = USUAL_HEADER_SIZE; size <= LARGEST_HEADER_SIZE; size *= 4) {
		uint8_t *input = (uint8_t *)buffer_reserve(&reader->input, size + BATCH_SLACK);
		uint8_t *output = (uint8_t *)buffer_reserve(&reader->output, size);
		size_t got = file_read(file, offset, input, size);
		struct ctf_decoder decoder = { .data = input,
					       .end = 8 * got,
					       .out = output,
					       .out_end = output + size,
					       .slots = reader->slots };
		enum ctf_status status = decode(reader, &decoder, packet);

		if (status == CTF_SHORT && got < size)
			status = refuse(reader, "the file ends in a packet's header");
		status = status ?: read_sizes(reader, file->size - offset, packet);
		status = status ?: summarize(reader, decoder.clock, packet);
		if (status == CTF_DONE || status == CTF_INVALID)
			return status == CTF_DONE;
	}
	refuse(reader, "a packet's header is larger than the limit of %d MB",
	       LARGEST_HEADER_SIZE >> 20);
	return false;
}

bool ctf_find_packet(struct ctf_packet_reader *reader, const struct file *file, uint64_t from,
		     struct ctf_packet *packet)
{
	const struct ctf_trace *trace = reader->trace;
	const size_t magic_size = sizeof(trace->magic);
	AUTO_FREE uint8_t *window = xmalloc(SEARCH_WINDOW);
	size_t got;

	while (trace->has_magic &&
	       (got = file_read(file, from, window, SEARCH_WINDOW)) >= magic_size) {
		for (const uint8_t *at = window;
		     (at = memmem(at, window + got - at, trace->magic, magic_size)); at++)
			if (ctf_read_packet(reader, file, from + (at - window), packet))
				return true;
		from += got - (magic_size - 1);
	}
	return false;
}
