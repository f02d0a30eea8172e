/*
 * A block file: checksummed blocks, appended to one file of bounded size.
 *
 * When it is full, a ring overwrites its oldest blocks. A file that is not a ring refuses blocks
 * instead: dispensable ones from three quarters of its limit on, to keep room for the others.
 */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"
#include "base/error.h"

/* Where a block is. One of size 0 was not stored. */
struct file_block {
	uint64_t offset; /* It only grows, even in a ring. */
	uint32_t size;
};

struct block_file {
	int descriptor;
	uint64_t limit;
	bool is_ring;
	uint64_t written; /* What comes after this is in @pending. */
	struct buffer pending;
	bool has_refused;
	int write_errno; /* Of the first write that failed. Nothing is stored after it. */
	bool is_damaged; /* A block was not as it had been written. */
};

struct file_block block_file_add(struct block_file *file, const void *data, size_t size,
				 bool is_dispensable);
void block_file_flush(struct block_file *file);
/* Replaces what @out holds. False if the block was refused, is overwritten, or is damaged. */
bool block_file_read(struct block_file *file, struct file_block block, struct buffer *out);

static inline uint64_t block_file_size(const struct block_file *file)
{
	return file->written + file->pending.size;
}
