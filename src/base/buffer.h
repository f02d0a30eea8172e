/*
 * A growing run of bytes. A zeroed buffer is empty.
 *
 * Hot loops reserve once, write through the pointer, and commit where they stopped.
 */
#pragma once

#include <stdarg.h>
#include <string.h>

#include "base/alloc.h"

struct buffer {
	char *data;
	size_t size, capacity;
};

void buffer_grow(struct buffer *buffer, size_t room);

/* Returns the end of the contents, with at least @room bytes after it. */
static inline char *buffer_reserve(struct buffer *buffer, size_t room)
{
	if (unlikely(buffer->capacity - buffer->size <= room))
		buffer_grow(buffer, room);
	return buffer->data + buffer->size;
}

static inline void buffer_commit(struct buffer *buffer, const char *end)
{
	buffer->size = end - buffer->data;
}

static inline void buffer_add(struct buffer *buffer, const void *data, size_t size)
{
	if (size)
		memcpy(buffer_reserve(buffer, size), data, size);
	buffer->size += size;
}

static inline void buffer_add_char(struct buffer *buffer, char character)
{
	*buffer_reserve(buffer, 1) = character;
	buffer->size++;
}

static inline void buffer_add_text(struct buffer *buffer, const char *text)
{
	buffer_add(buffer, text, strlen(text));
}

PRINTF(2, 3) void buffer_printf(struct buffer *buffer, const char *format, ...);
PRINTF(2, 0) void buffer_vprintf(struct buffer *buffer, const char *format, va_list arguments);

/* In a function that takes "format, ...", appends what its caller passed. */
#define buffer_printf_varargs(buffer, format)                                                      \
	do {                                                                                       \
		va_list arguments;                                                                 \
		va_start(arguments, format);                                                       \
		buffer_vprintf(buffer, format, arguments);                                         \
		va_end(arguments);                                                                 \
	} while (0)

/* The contents as a C string, which is still the buffer's memory. */
static inline char *buffer_text(struct buffer *buffer)
{
	*buffer_reserve(buffer, 1) = '\0';
	return buffer->data;
}

void buffer_free(struct buffer *buffer);

#define AUTO_BUFFER CLEANUP(buffer_free) struct buffer
