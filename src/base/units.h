/* Numbers with units, as people type and read them. Parsing is exact: no floating point. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

#define NS_PER_US 1000LL
#define NS_PER_MS 1000000LL
#define NS_PER_SECOND 1000000000LL

/* Room for any text made here. */
#define UNIT_TEXT_SIZE 32

/* "93.813020063", in nanoseconds. */
bool parse_seconds(const char *text, int64_t *ns);
/* "1.5ms", "-20us", "2min", or "0". Any other number needs its unit. */
bool parse_duration(const char *text, int64_t *ns);
/* "2445416k", "2.4G", "2400MHz", "32768". Never zero. */
bool parse_rate(const char *text, uint64_t *hz);
/* Whether @text is a decimal number from 1 to 65535. */
bool is_port(const char *text);
/* Decimal, or hexadecimal after "0x", with an optional sign. Holds any 64-bit value. */
bool parse_integer(const char *text, __int128 *value);
/* "512K", "64M", "1GiB", as the value of @option. */
MUST_CHECK struct error *parse_size(const char *option, const char *text, size_t *size);

/* Each returns @out. */
char *format_seconds(char out[static UNIT_TEXT_SIZE], int64_t ns);   /* "93.813020063" */
char *format_duration(char out[static UNIT_TEXT_SIZE], int64_t ns);  /* "12.3 ms" */
char *format_bytes(char out[static UNIT_TEXT_SIZE], uint64_t bytes); /* "64.0 KiB" */
char *format_count(char out[static UNIT_TEXT_SIZE], int64_t count);  /* "1,234,567" */

static inline int64_t saturate(__int128 value)
{
	return value > INT64_MAX ? INT64_MAX : value < INT64_MIN ? INT64_MIN : (int64_t)value;
}

/* Times come from files, so their sums and differences must not overflow. */
static inline int64_t add_saturating(int64_t a, int64_t b)
{
	int64_t sum;

	return __builtin_add_overflow(a, b, &sum) ? (b < 0 ? INT64_MIN : INT64_MAX) : sum;
}

static inline int64_t subtract_saturating(int64_t a, int64_t b)
{
	int64_t difference;

	return __builtin_sub_overflow(a, b, &difference) ? (b < 0 ? INT64_MAX : INT64_MIN)
							 : difference;
}
