#include "base/json_writer.h"

#include <math.h>
#include <stdio.h>

#include "base/escape.h"

static inline char *put_quoted(char *out, const char *text, size_t length, bool keeps_stray_bytes)
{
	const uint8_t *at = (const uint8_t *)text, *end = at + length;

	*out++ = '"';
	while (at < end) {
		if (likely(*at >= ' ' && *at < 0x7f)) {
			if (*at == '"' || *at == '\\')
				*out++ = '\\';
			*out++ = (char)*at++;
			continue;
		}
		size_t sequence = *at < 0x80 ? 0 : utf8_length(at, end - at) ?: keeps_stray_bytes;

		if (!sequence)
			out = *at == '\n' ? stpcpy(out, "\\n") : put_hex_byte(out, "\\u00", *at);
		else if (sequence == 2 && at[0] == 0xc2 && at[1] < 0xa0) /* A C1 control. */
			out = put_hex_byte(out, "\\u00", at[1]);
		else
			out = mempcpy(out, at, sequence);
		at += sequence ?: 1;
	}
	*out++ = '"';
	return out;
}

/* Returns room for a string of @length bytes, its quotes and a colon, after any comma and key. */
static inline char *begin_string(struct buffer *out, const char *key, size_t length)
{
	json_key(out, key);
	return buffer_reserve(out, length * ESCAPE_GROWTH + 3);
}

void json_escaped_key(struct buffer *out, const char *key)
{
	size_t length = strlen(key);
	char *at = put_quoted(begin_string(out, NULL, length), key, length, false);

	*at = ':';
	buffer_commit(out, at + 1);
}

void json_string(struct buffer *out, const char *key, const char *text, size_t length)
{
	buffer_commit(out, put_quoted(begin_string(out, key, length), text, length, false));
}

void json_exact_text(struct buffer *out, const char *key, const char *text)
{
	size_t length = strlen(text);

	buffer_commit(out, put_quoted(begin_string(out, key, length), text, length, true));
}

void json_real(struct buffer *out, const char *key, double value)
{
	char text[DIGITS_ROOM] = "null";

	for (int digits = 15; isfinite(value) && digits <= 17; digits++) {
		snprintf(text, sizeof(text), "%.*g", digits, value);
		if (strtod(text, NULL) == value)
			break;
	}
	json_key(out, key);
	buffer_add_text(out, text);
}

void json_exact_real(struct buffer *out, const char *key, double value)
{
	json_key(out, key);
	buffer_printf(out, isfinite(value) ? "%.17e" : "null", value);
}
