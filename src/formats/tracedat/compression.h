/* The compressed blocks of a version 7 file: a header with both sizes, then the bytes. */
#pragma once

#include <stdatomic.h>

#include "base/file.h"

#define BLOCK_HEADER_SIZE 8

enum compression_algorithm {
	ALGORITHM_NONE,
	ALGORITHM_ZSTD,
	ALGORITHM_ZLIB,
};

struct compression {
	enum compression_algorithm algorithm;
	/* A context is large and slow to make, so hundreds of cursors borrow these few. */
	_Atomic(struct ZSTD_DCtx_s *) idle[8];
};

struct compressed_block {
	uint64_t offset; /* Of the header. */
	uint32_t stored_size, size;
};

static inline uint64_t block_end(struct compressed_block block)
{
	return block.offset + BLOCK_HEADER_SIZE + block.stored_size;
}

/* False if the file ends within the header. */
bool block_read_header(const struct file *file, bool swapped, uint64_t offset,
		       struct compressed_block *block);
/* Whether a compressor could have written these sizes, for at most @limit bytes. */
bool block_is_plausible(struct compressed_block block, uint32_t limit);
/* Replaces @out with a plausible block's contents. Returns what is wrong, or NULL. Any thread. */
const char *block_load(struct compression *compression, const struct file *file,
		       struct compressed_block block, struct buffer *out);
/* The first place after @offset and before @end where a block seems to start; else @end. */
uint64_t block_find_next(const struct compression *compression, const struct file *file,
			 uint64_t offset, uint64_t end);
void compression_free(struct compression *compression);
