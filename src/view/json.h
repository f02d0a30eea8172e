/*
 * Writes JSON straight into a buffer, since an answer may hold a million numbers.
 *
 * Each function adds a member if @key is set, and else an element, after a comma if one is due.
 */
#pragma once

#include "base/digits.h"
#include "base/escape.h"
#include "export/notation.h"

static inline void json_key(struct buffer *out, const char *key)
{
	if (out->size && out->data[out->size - 1] != '[' && out->data[out->size - 1] != '{')
		buffer_add_char(out, ',');
	if (key) {
		buffer_add_char(out, '"');
		buffer_add_text(out, key);
		buffer_add_text(out, "\":");
	}
}

static inline void json_open(struct buffer *out, const char *key, char bracket)
{
	json_key(out, key);
	buffer_add_char(out, bracket);
}

static inline void json_close(struct buffer *out, char bracket)
{
	buffer_add_char(out, bracket);
}

static inline void json_null(struct buffer *out, const char *key)
{
	json_key(out, key);
	buffer_add_text(out, "null");
}

static inline void json_flag(struct buffer *out, const char *key, bool flag)
{
	json_key(out, key);
	buffer_add_text(out, flag ? "true" : "false");
}

static inline void json_integer(struct buffer *out, const char *key, int64_t value)
{
	json_key(out, key);
	buffer_commit(out, put_signed(buffer_reserve(out, DIGITS_ROOM), value));
}

static inline void json_id(struct buffer *out, const char *key, int32_t id)
{
	if (id == NO_ID)
		json_null(out, key);
	else
		json_integer(out, key, (uint32_t)id);
}

static inline void json_real(struct buffer *out, const char *key, double value)
{
	json_key(out, key);
	add_json_real(out, value);
}

static inline void json_buffer(struct buffer *out, const char *key, const struct buffer *text)
{
	json_key(out, key);
	add_json_string(out, text->data ?: "", text->size);
}

/* @text may be NULL. */
static inline void json_text(struct buffer *out, const char *key, const char *text)
{
	if (text)
		json_buffer(out, key, &(struct buffer){ (char *)text, strlen(text) });
	else
		json_null(out, key);
}
