/* Packet headers and contexts: reading them, and finding the next one after damage. */
#pragma once

#include "formats/ctf/decode.h"
#include "formats/ctf/trace.h"

/* The values from a packet's context that are compared with the next packet's. */
struct ctf_packet_summary {
	uint32_t roles;	     /* A bit for each of the values that the packet has. */
	uint64_t begin, end; /* Clock values. @end is never before @begin. */
	uint64_t discarded, sequence;
};

struct ctf_packet {
	const struct ctf_stream_class *class;
	uint64_t offset;
	uint64_t size;			   /* In bytes, as it claims. The file may be shorter. */
	uint64_t events_start, events_end; /* In bits. */
	struct ctf_packet_summary summary;
	struct ctf_framing framing;
	bool ends_big_endian;
	struct view context; /* Valid until the reader is used again. */
};

struct ctf_packet_reader {
	const struct ctf_trace *trace;
	uint64_t *slots;
	/* The last clock value and its stream class, for packets with only low time bits. */
	const struct ctf_stream_class *clock_owner;
	uint64_t clock;
	struct buffer input, output;
	char problem[128];
};

void ctf_packet_reader_init(struct ctf_packet_reader *reader, const struct ctf_trace *trace);
void ctf_packet_reader_free(struct ctf_packet_reader *reader);

#define AUTO_PACKET_READER CLEANUP(ctf_packet_reader_free) struct ctf_packet_reader

/* On failure, reader->problem has the cause. */
bool ctf_read_packet(struct ctf_packet_reader *reader, const struct file *file, uint64_t offset,
		     struct ctf_packet *packet);
/* Reads the first valid packet at or after @from, going by the magic number. */
bool ctf_find_packet(struct ctf_packet_reader *reader, const struct file *file, uint64_t from,
		     struct ctf_packet *packet);

/* Overlapping snapshots both hold some packets. @last is the last one of the earlier file. */
static inline bool ctf_is_repeat(const struct ctf_packet_summary *packet,
				 const struct ctf_packet_summary *last)
{
	return packet->roles & last->roles & CTF_ROLE(CTF_SEQUENCE) &&
	       packet->sequence <= last->sequence && packet->begin <= last->begin;
}
