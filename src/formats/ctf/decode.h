/* The decoder, which runs the plans of plan.h. */
#pragma once

#include "formats/ctf/plan.h"

enum ctf_status {
	CTF_DONE,
	CTF_SHORT,   /* The input has run out. */
	CTF_NO_ROOM, /* The output is full. */
	CTF_INVALID, /* See ctf_decoder.problem. */
	/* Only the event reader returns these two. */
	CTF_UNKNOWN_ID,
	CTF_BAD_TIME, /* See ctf_event_reader.floor. */
};

/* The values of the fields with roles. */
struct ctf_framing {
	uint32_t roles; /* A bit for each role that was decoded. */
	uint8_t bits[CTF_ROLE_COUNT];
	uint64_t values[CTF_ROLE_COUNT];
	uint8_t uuid[CTF_UUID_SIZE];
};

struct ctf_decoder {
	/* The input. Positions are bits from the packet's start; BATCH_SLACK follows @end. */
	const uint8_t *data;
	uint64_t data_offset; /* Of data[0] in the packet, in bytes. */
	uint64_t position, end;
	bool was_big_endian;

	uint8_t *out, *out_end; /* The free part of the output. */
	uint32_t empty_elements;
	uint64_t *slots;
	uint64_t clock;
	struct ctf_framing framing;
	const char *problem;
};

/* Decodes one frame, and the data that it points to, into the output. */
enum ctf_status ctf_decode(struct ctf_decoder *decoder, const struct ctf_plan *plan,
			   struct view *view);

/* A timestamp holds the clock's low bits. If those fell, the clock has wrapped once. */
static inline uint64_t ctf_advance_clock(uint64_t clock, uint64_t low_bits, uint64_t mask)
{
	return clock + ((low_bits - clock) & mask);
}

static inline const uint8_t *ctf_byte_at(const struct ctf_decoder *decoder, uint64_t position)
{
	return decoder->data + (position / 8 - decoder->data_offset);
}

static inline enum ctf_status ctf_invalid(struct ctf_decoder *decoder, const char *problem)
{
	decoder->problem = problem;
	return CTF_INVALID;
}

static inline bool ctf_has(const struct ctf_framing *framing, enum ctf_role role)
{
	return framing->roles & CTF_ROLE(role);
}
