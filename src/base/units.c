#include "base/units.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

struct unit {
	const char *name;
	int64_t scale;
};

/* Reads a decimal number and one of @units, which end with a NULL name. */
static bool parse_scaled(const char *text, const struct unit *units, int64_t *result)
{
	const __int128 too_large = (__int128)INT64_MAX + 1;
	__int128 whole = 0, fraction = 0, divisor = 1;
	bool negative = *text == '-', has_digits = false;

	text += negative || *text == '+';
	for (; isdigit((unsigned char)*text); text++, has_digits = true)
		whole = min(whole * 10 + (*text - '0'), too_large);
	if (*text == '.') {
		for (text++; isdigit((unsigned char)*text); text++, has_digits = true) {
			if (divisor < too_large) {
				fraction = fraction * 10 + (*text - '0');
				divisor *= 10;
			}
		}
	}
	while (*text == ' ')
		text++;
	for (; has_digits && units->name; units++) {
		if (!strcasecmp(text, units->name)) {
			__int128 value = whole * units->scale + fraction * units->scale / divisor;

			*result = saturate(negative ? -value : value);
			return value < too_large;
		}
	}
	return false;
}

bool parse_seconds(const char *text, int64_t *ns)
{
	return parse_scaled(text, (const struct unit[]){ { "", NS_PER_SECOND }, { 0 } }, ns);
}

bool parse_duration(const char *text, int64_t *ns)
{
	static const struct unit units[] = {
		{ "ns", 1 },
		{ "us", NS_PER_US },
		{ "µs", NS_PER_US },
		{ "ms", NS_PER_MS },
		{ "s", NS_PER_SECOND },
		{ "min", 60 * NS_PER_SECOND },
		{ "h", 3600 * NS_PER_SECOND },
		{ 0 },
	};

	return parse_scaled(text, units, ns) || (parse_seconds(text, ns) && !*ns);
}

bool parse_rate(const char *text, uint64_t *hz)
{
	static const struct unit units[] = {
		{ "", 1 },	     { "Hz", 1 },	    { "k", 1000 },
		{ "kHz", 1000 },     { "M", 1000000 },	    { "MHz", 1000000 },
		{ "G", 1000000000 }, { "GHz", 1000000000 }, { 0 },
	};
	int64_t value;

	if (!parse_scaled(text, units, &value) || value <= 0)
		return false;
	*hz = value;
	return true;
}

bool is_port(const char *text)
{
	unsigned long port = strtoul(text, NULL, 10);

	return !text[strspn(text, "0123456789")] && port && port <= UINT16_MAX;
}

bool parse_integer(const char *text, __int128 *value)
{
	bool negative = *text == '-';
	char *end;

	text += negative || *text == '+';
	if (!isdigit((unsigned char)*text))
		return false;
	errno = 0;
	*value = strtoull(text, &end, strncasecmp(text, "0x", 2) ? 10 : 16);
	if (negative)
		*value = -*value;
	return !errno && !*end;
}

struct error *parse_size(const char *option, const char *text, size_t *size)
{
	static const char units[] = "KMG";
	char *rest;
	unsigned long long number = strtoull(text, &rest, 10);
	const char *unit = *rest ? strchr(units, *rest == 'k' ? 'K' : *rest) : NULL;

	if (!unit || !number || number > UINT32_MAX ||
	    (rest[1] && strcmp(rest + 1, "B") != 0 && strcmp(rest + 1, "iB") != 0))
		return error_usage(
			"%s takes a size with its unit, such as 512K, 64M or 1G, not \"%s\"",
			option, text);
	*size = number << 10 * (unit - units + 1);
	return NULL;
}

char *format_seconds(char out[static UNIT_TEXT_SIZE], int64_t ns)
{
	uint64_t size = ns < 0 ? -(uint64_t)ns : (uint64_t)ns, second = NS_PER_SECOND;

	snprintf(out, UNIT_TEXT_SIZE, "%s%" PRIu64 ".%09" PRIu64, ns < 0 ? "-" : "", size / second,
		 size % second);
	return out;
}

/* Three significant digits, in the largest unit that leaves at least 1. */
static char *format_scaled(char *out, double value, double step, const char *const *units)
{
	bool is_whole = true;

	for (; fabs(value) >= step - 0.5 && units[1]; units++, is_whole = false)
		value /= step;
	int decimals = is_whole || fabs(value) >= 99.95 ? 0 : fabs(value) >= 9.995 ? 1 : 2;

	snprintf(out, UNIT_TEXT_SIZE, "%.*f %s", decimals, value, *units);
	return out;
}

char *format_duration(char out[static UNIT_TEXT_SIZE], int64_t ns)
{
	return format_scaled(out, (double)ns, 1000,
			     (const char *[]){ "ns", "us", "ms", "s", NULL });
}

char *format_bytes(char out[static UNIT_TEXT_SIZE], uint64_t bytes)
{
	return format_scaled(out, (double)bytes, 1024,
			     (const char *[]){ "B", "KiB", "MiB", "GiB", "TiB", NULL });
}

char *format_count(char out[static UNIT_TEXT_SIZE], int64_t count)
{
	char digits[UNIT_TEXT_SIZE], *at = out;
	int length = snprintf(digits, sizeof(digits), "%" PRId64, count);

	for (int i = 0; i < length; i++) {
		if (i > (count < 0) && (length - i) % 3 == 0)
			*at++ = ',';
		*at++ = digits[i];
	}
	*at = '\0';
	return out;
}
