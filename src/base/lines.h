/* The lines of a text file, whichever way they end. */
#pragma once

#include "base/file.h"

#define MAX_LINE_SIZE (1 << 20)

struct line {
	char *text; /* Ends with a zero byte, and has no other. Lasts until the next line. */
	size_t length;
	uint64_t offset, number;
	bool is_too_long; /* Then @text is only its start. */
	bool is_unended;  /* The file ends without a line end, so it may have been cut. */
};

/* Set @file, and zero the rest. */
struct lines {
	const struct file *file;
	uint64_t offset, number;
	bool after_return;
	bool has_failed; /* Nothing from @offset on is given. */
	int cause;	 /* Then errno, or 0 if the file has shrunk. */
	struct buffer chunk, text;
	size_t used; /* Of the chunk. */
};

/* False at the end, and where the file cannot be read. A line that this cuts is not given. */
bool lines_next(struct lines *lines, struct line *line);
/* Why the lines ended before the file's size, or NULL. */
MUST_CHECK struct error *lines_error(const struct lines *lines);
void lines_free(struct lines *lines);

#define AUTO_LINES CLEANUP(lines_free) struct lines

/* Blank, a comment, or the fence around text copied from Markdown. */
bool is_remark(const char *text);
