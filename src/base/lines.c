#include "base/lines.h"

#include <errno.h>

enum {
	CHUNK_SIZE = 64 << 10
};

static const char byte_order_mark[] = "\xef\xbb\xbf";

static bool has_bytes(struct lines *lines)
{
	if (lines->used == lines->chunk.size && !lines->has_failed) {
		lines->used = lines->chunk.size = 0;
		char *room = buffer_reserve(&lines->chunk, CHUNK_SIZE);

		errno = 0;
		lines->chunk.size = file_read(lines->file, lines->offset, room, CHUNK_SIZE);
		lines->cause = errno;
		lines->has_failed = !lines->chunk.size && lines->offset < lines->file->size;
		buffer_text(&lines->chunk);
	}
	return lines->used < lines->chunk.size;
}

static void consume(struct lines *lines, size_t size)
{
	lines->used += size;
	lines->offset += size;
}

static void keep(struct lines *lines, struct line *line, const char *text, size_t length)
{
	size_t room = MAX_LINE_SIZE - lines->text.size;

	line->is_too_long |= length > room;
	buffer_add(&lines->text, text, min(length, room));
}

bool lines_next(struct lines *lines, struct line *line)
{
	if (lines->after_return && has_bytes(lines) && lines->chunk.data[lines->used] == '\n')
		consume(lines, 1);
	if (!has_bytes(lines))
		return false;
	*line = (struct line){ .offset = lines->offset, .number = ++lines->number };
	lines->text.size = 0;
	/* Zero bytes, as padding or a crash leaves them, are dropped. */
	for (char end = '\0'; !end && has_bytes(lines);) {
		const char *text = lines->chunk.data + lines->used;
		size_t length = strcspn(text, "\r\n");

		keep(lines, line, text, length);
		end = text[length];
		consume(lines, min(length + 1, lines->chunk.size - lines->used));
		lines->after_return = end == '\r';
		line->is_unended = !end;
	}
	if (lines->has_failed) {
		lines->offset = line->offset;
		return false;
	}
	line->text = buffer_text(&lines->text);
	if (!strncmp(line->text, byte_order_mark, strlen(byte_order_mark)))
		line->text += strlen(byte_order_mark);
	line->length = lines->text.data + lines->text.size - line->text;
	return true;
}

struct error *lines_error(const struct lines *lines)
{
	if (!lines->has_failed)
		return NULL;
	return error_at(lines->file->path, lines->offset, "the rest of the file cannot be read: %s",
			lines->cause ? strerror(lines->cause)
				     : "it has shrunk since it was opened");
}

void lines_free(struct lines *lines)
{
	buffer_free(&lines->chunk);
	buffer_free(&lines->text);
}

bool is_remark(const char *text)
{
	text += strspn(text, " \t");
	return !*text || *text == '#' || !strncmp(text, "//", 2) || !strncmp(text, "```", 3);
}
