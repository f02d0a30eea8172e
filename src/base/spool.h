/* Makes pipes and compressed files readable at any offset, by copying them to a temporary file. */
#pragma once

#include "base/file.h"

/* Limits on decompressed data: its size, and above SPOOL_FREE_SIZE its ratio to the input. */
#define SPOOL_MAX_SIZE (1ULL << 40)
#define SPOOL_FREE_SIZE (256ULL << 20)
#define SPOOL_MAX_RATIO 500

/*
 * Opens @path, or standard input for "-", and decompresses zstd or gzip. If the compressed data is
 * corrupt or truncated, @file holds what came before that point, and @damage is set.
 */
MUST_CHECK struct error *spool_open(struct file_pool *pool, const char *path, struct file **file,
				    struct error **damage);

/* Whether @path is "-", a pipe, or a file that can only be read from start to end. */
bool is_pipe(const char *path);
/* The caller closes @descriptor, unless it is negative, even if this fails. */
MUST_CHECK struct error *open_pipe(const char *path, int *descriptor);
/* As spool_open(), for a pipe whose start is already in the temporary @file. The caller owns it. */
MUST_CHECK struct error *spool_rest(int descriptor, struct file **file, struct error **damage);

/* Fails if @output bytes from @input compressed ones is past the limits above. */
MUST_CHECK struct error *spool_check_size(const char *path, uint64_t input, uint64_t output);
