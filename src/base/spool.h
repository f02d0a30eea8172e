/* Makes pipes and compressed files readable at any offset, by copying them to a temporary file. */
#pragma once

#include "base/file.h"

/* Decompressed data may be this large, and beyond SPOOL_FREE_SIZE this many times its input. */
#define SPOOL_MAX_SIZE (1ULL << 40)
#define SPOOL_FREE_SIZE (256ULL << 20)
#define SPOOL_MAX_RATIO 500

/*
 * Opens @path, or standard input for "-", undoing zstd or gzip. If the compressed data is spoiled
 * or cut, @file holds what came before that place, and @damage is set.
 */
MUST_CHECK struct error *spool_open(struct file_pool *pool, const char *path, struct file **file,
				    struct error **damage);

/* Whether @path is "-", a pipe, or a file that can only be read from start to end. */
bool is_pipe(const char *path);
/* The caller closes @descriptor, unless it is negative, even if this fails. */
MUST_CHECK struct error *open_pipe(const char *path, int *descriptor);
/* As spool_open(), for a pipe that begins in the temporary @file. The caller owns it. */
MUST_CHECK struct error *spool_rest(int descriptor, struct file **file, struct error **damage);

/* Fails if @output bytes from @input compressed ones is past the limits above. */
MUST_CHECK struct error *spool_check_size(const char *path, uint64_t input, uint64_t output);
