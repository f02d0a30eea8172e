/*
 * Integers to text, for the loops where printf() would be most of the cost.
 *
 * Each function writes at @out and returns the end. It may scribble up to DIGITS_ROOM bytes from
 * @out, and adds no zero byte.
 */
#pragma once

#include "base/bytes.h"

#define DIGITS_ROOM 32

/* Returns the eight digits of @value, one in each byte and the first in the lowest. */
static inline uint64_t spread_digits(uint32_t value)
{
	uint64_t fours = value / 10000 | (uint64_t)(value % 10000) << 32;
	uint64_t hundreds = (fours * 10486 >> 20) & 0x0000007f0000007f;
	uint64_t twos = hundreds | (fours - hundreds * 100) << 16;
	uint64_t tens = (twos * 103 >> 10) & 0x000f000f000f000f;

	return tens | (twos - tens * 10) << 8;
}

static inline char *put_spread_digits(char *out, uint64_t digits, unsigned count)
{
	store64(out, digits | 0x3030303030303030, HOST_IS_BIG_ENDIAN);
	return out + count;
}

/* @value is below 10^8. */
static inline char *put_short_decimal(char *out, uint32_t value)
{
	if (value < 10) {
		*out = (char)('0' + value);
		return out + 1;
	}
	uint64_t digits = spread_digits(value);
	unsigned zeros = __builtin_ctzll(digits) / 8;

	return put_spread_digits(out, digits >> 8 * zeros, 8 - zeros);
}

static inline char *put_decimal(char *out, uint64_t value)
{
	const uint64_t eight = 100000000;

	if (likely(value < eight))
		return put_short_decimal(out, value);
	if (value < eight * eight) {
		out = put_short_decimal(out, value / eight);
	} else {
		out = put_short_decimal(out, value / eight / eight);
		out = put_spread_digits(out, spread_digits(value / eight % eight), 8);
	}
	return put_spread_digits(out, spread_digits(value % eight), 8);
}

static inline char *put_signed(char *out, int64_t value)
{
	*out = '-';
	return put_decimal(out + (value < 0), value < 0 ? -(uint64_t)value : (uint64_t)value);
}

/* With leading zeros: the nanoseconds of a second. */
static inline char *put_nine_digits(char *out, uint32_t value)
{
	*out = (char)('0' + value / 100000000);
	return put_spread_digits(out + 1, spread_digits(value % 100000000), 8);
}

/* The last @count of the eight hex digits of @value, in capitals. */
static inline char *put_hex_word(char *out, uint32_t value, unsigned count)
{
	uint64_t nibbles = (uint32_t)(value << (32 - 4 * count));

	nibbles = (nibbles | nibbles << 16) & 0x0000ffff0000ffff;
	nibbles = (nibbles | nibbles << 8) & 0x00ff00ff00ff00ff;
	nibbles = (nibbles | nibbles << 4) & 0x0f0f0f0f0f0f0f0f;
	uint64_t letters = (nibbles + 0x0606060606060606) >> 4 & 0x0101010101010101;

	store64(out, nibbles + 0x3030303030303030 + letters * ('A' - '9' - 1), !HOST_IS_BIG_ENDIAN);
	return out + count;
}

/* "0x1F" */
static inline char *put_hex(char *out, uint64_t value)
{
	unsigned count = (67 - __builtin_clzll(value | 1)) / 4;

	*out++ = '0';
	*out++ = 'x';
	if (count > 8)
		out = put_hex_word(out, value >> 32, count - 8);
	return put_hex_word(out, value, min(count, 8U));
}
