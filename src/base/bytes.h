/* Reading binary data of either byte order and any alignment. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "base/alloc.h"

#define HOST_IS_BIG_ENDIAN (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__)

/* @swapped: the data's byte order is not this machine's. */
#define DEFINE_ACCESS(bits)                                                                        \
	static inline uint##bits##_t load##bits(const void *at, bool swapped)                      \
	{                                                                                          \
		uint##bits##_t value;                                                              \
		memcpy(&value, at, sizeof(value));                                                 \
		return swapped ? __builtin_bswap##bits(value) : value;                             \
	}                                                                                          \
	static inline void store##bits(void *at, uint##bits##_t value, bool swapped)               \
	{                                                                                          \
		value = swapped ? __builtin_bswap##bits(value) : value;                            \
		memcpy(at, &value, sizeof(value));                                                 \
	}
DEFINE_ACCESS(16)
DEFINE_ACCESS(32)
DEFINE_ACCESS(64)
#undef DEFINE_ACCESS

/* @size is 1, 2, 4 or 8. */
static inline uint64_t load_word(const void *at, size_t size, bool swapped)
{
	if (size == 4)
		return load32(at, swapped);
	if (size == 8)
		return load64(at, swapped);
	return size == 2 ? load16(at, swapped) : *(const uint8_t *)at;
}

/* The low @size bytes of @value, up to 8, in this machine's byte order. */
static inline void store_word(void *at, size_t size, uint64_t value)
{
	memcpy(at, (const uint8_t *)&value + (HOST_IS_BIG_ENDIAN ? sizeof(value) - size : 0), size);
}

/*
 * A cursor over bytes in memory that knows where in the file they came from.
 *
 * Reading past the end gives zeros and sets @overrun for good, leaving the cursor at the value that
 * did not fit. So a parser reads a whole structure and then checks once, and reports
 * bytes_offset().
 */
struct bytes {
	const uint8_t *data;
	size_t size, position;
	uint64_t file_offset; /* Of data[0]. */
	bool swapped, overrun;
};

static inline size_t bytes_left(const struct bytes *bytes)
{
	return bytes->overrun ? 0 : bytes->size - bytes->position;
}

static inline uint64_t bytes_offset(const struct bytes *bytes)
{
	return bytes->file_offset + bytes->position;
}

/* Steps over @size bytes and returns the first, or NULL if they are not all there. */
static inline const uint8_t *bytes_take(struct bytes *bytes, uint64_t size)
{
	if (unlikely(bytes->overrun || size > bytes->size - bytes->position)) {
		bytes->overrun = true;
		return NULL;
	}
	bytes->position += size;
	return bytes->data + bytes->position - size;
}

static inline uint64_t bytes_word(struct bytes *bytes, size_t size)
{
	const uint8_t *at = bytes_take(bytes, size);

	return at ? load_word(at, size, bytes->swapped) : 0;
}

#define bytes_u8(bytes) ((uint8_t)bytes_word(bytes, 1))
#define bytes_u16(bytes) ((uint16_t)bytes_word(bytes, 2))
#define bytes_u32(bytes) ((uint32_t)bytes_word(bytes, 4))
#define bytes_u64(bytes) bytes_word(bytes, 8)

/* A string that ends with a zero byte; "" if it does not. */
static inline const char *bytes_string(struct bytes *bytes)
{
	size_t left = bytes_left(bytes);
	size_t length = left ? strnlen((const char *)bytes->data + bytes->position, left) : 0;

	return (const char *)bytes_take(bytes, length + 1) ?: "";
}

/* The next @size bytes, as a cursor of their own. */
static inline struct bytes bytes_slice(struct bytes *bytes, uint64_t size)
{
	uint64_t offset = bytes_offset(bytes);
	const uint8_t *at = bytes_take(bytes, size);

	return (struct bytes){
		.data = at,
		.size = at ? size : 0,
		.file_offset = offset,
		.swapped = bytes->swapped,
		.overrun = !at,
	};
}
