/* Numbers in seven bits to a byte, which is all that the index's blocks hold. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"

#define VARINT_ROOM 10

static inline char *put_varint(char *out, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		*out++ = (char)(value | 0x80);
	*out++ = (char)value;
	return out;
}

static inline void add_varint(struct buffer *out, uint64_t value)
{
	buffer_commit(out, put_varint(buffer_reserve(out, VARINT_ROOM), value));
}

struct varints {
	const char *at, *end;
};

static inline struct varints varints_of(const struct buffer *buffer)
{
	return (struct varints){ buffer->data, buffer->data + buffer->size };
}

/* Past the end, there are zeros. */
static inline uint64_t take_varint(struct varints *in)
{
	uint64_t value = 0;

	for (unsigned shift = 0; in->at < in->end && shift < 64; shift += 7) {
		uint8_t byte = *in->at++;

		value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			break;
	}
	return value;
}

/* Takes a size, and then up to that many bytes. */
static inline struct varints take_sized(struct varints *in)
{
	uint64_t size = take_varint(in);
	const char *start = in->at;

	in->at += min(size, (uint64_t)(in->end - in->at));
	return (struct varints){ start, in->at };
}

static inline void add_sized(struct buffer *out, const void *data, size_t size)
{
	add_varint(out, size);
	buffer_add(out, data, size);
}
