/* Reads the lines of a text file. They may end in LF, CR or CRLF. */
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
	bool has_failed; /* The file cannot be read from @offset on. */
	int cause;	 /* The errno of that, or 0 if the file has shrunk. */
	struct buffer chunk, text;
	size_t used; /* Bytes of @chunk that have been consumed. */
};

/* Returns false at the end, or at a read error. A line that an error cuts short is dropped. */
bool lines_next(struct lines *lines, struct line *line);
/* Why the lines ended before the file's size, or NULL. */
MUST_CHECK struct error *lines_error(const struct lines *lines);
void lines_free(struct lines *lines);

#define AUTO_LINES CLEANUP(lines_free) struct lines

/* Whether a line is blank, a comment, or a Markdown code fence. */
bool is_remark(const char *text);
