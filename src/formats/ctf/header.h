/*
 * The fast path for event headers. It handles any header whose id and timestamp are at fixed
 * offsets, and both forms of LTTng's compact and large headers.
 */
#pragma once

#include "formats/ctf/metadata/types.h"

/* (The 64 bits at @offset bytes >> @shift) & @mask. The mask is 0 if there is no such field. */
struct ctf_fast_field {
	uint64_t mask;
	uint32_t offset;
	uint8_t shift;
	bool swapped;
};

struct ctf_fast_header {
	struct ctf_fast_field id, timestamp;
	uint64_t id_limit; /* The fast path handles only the ids below this. */
	uint32_t alignment;
	/*
	 * A tracer that aligns its fields may pad after the id by an amount that varies. The rest,
	 * with the timestamp, begins at the first multiple of @rest_alignment after @head_bits.
	 */
	uint32_t head_bits, rest_alignment, rest_bits;
	/* The extended form has @id_limit as its id, followed by the real id. */
	struct {
		struct ctf_fast_field id, timestamp;
		uint32_t size; /* In bytes. 0 if there is none, or if it may be padded. */
	} extended;
};

/* Lays out the fast path for @type, which may be NULL. Bind all the stream's events first. */
struct ctf_fast_header ctf_fast_header(const struct ctf_type *type);

static inline uint64_t ctf_fast_value(const struct ctf_fast_field *field, const uint8_t *at)
{
	return load64(at + field->offset, field->swapped) >> field->shift & field->mask;
}
