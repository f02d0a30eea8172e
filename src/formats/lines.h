/* The lines of a text file, whichever way they end. */
#pragma once

#include "base/file.h"

#define MAX_LINE_SIZE (1 << 20)

struct line {
	char *text; /* Ends with a zero byte, and has no other. Lasts until the next line. */
	size_t length;
	uint64_t offset, number;
	bool is_too_long; /* Then @text is only its start. */
};

/* Set @file, and zero the rest. */
struct lines {
	const struct file *file;
	uint64_t offset, number;
	bool after_return;
	struct buffer chunk, text;
	size_t used; /* Of the chunk. */
};

bool lines_next(struct lines *lines, struct line *line);
void lines_free(struct lines *lines);

#define AUTO_LINES CLEANUP(lines_free) struct lines

/* Blank, a comment, or the fence around text copied from Markdown. */
bool is_remark(const char *text);
