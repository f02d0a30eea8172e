/* --save: each trace as an ordinary folder, N-NAME, within a part for its source. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* A name from the relay as one harmless part of a path. */
void add_safe_name(struct buffer *path, const char *name);
/* Adds to a file, which is made with its folders if need be. A failed write is taken back. */
MUST_CHECK struct error *save_append(const char *folder, const char *name, const void *data,
				     size_t size);
