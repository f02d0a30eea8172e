/* --save writes each trace as an ordinary folder, N-NAME, in a folder for its source. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Appends a name from the relay as one path component, replacing unsafe characters. */
void add_safe_name(struct buffer *path, const char *name);
/* Appends to a file, creating it and its folders if need be. A failed write is undone. */
MUST_CHECK struct error *save_append(const char *folder, const char *name, const void *data,
				     size_t size);
