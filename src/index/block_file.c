#include "index/block_file.h"

#include <errno.h>
#include <unistd.h>
#include <xxhash.h>

enum {
	FLUSH_SIZE = 256 * 1024
};

/* The offset is the seed, so that a sound block in the wrong place does not pass. */
typedef XXH64_hash_t checksum_t;

static bool has_room(const struct block_file *block_file, size_t size, bool is_dispensable)
{
	uint64_t room = is_dispensable ? block_file->limit / 4 * 3 : block_file->limit;

	return (block_file->is_ring ? 0 : block_file_size(block_file)) + size +
		       sizeof(checksum_t) <=
	       room;
}

struct file_block block_file_add(struct block_file *block_file, const void *data, size_t size,
				 bool is_dispensable)
{
	struct file_block block = { block_file_size(block_file), size };

	if (block_file->write_errno || !has_room(block_file, size, is_dispensable)) {
		block_file->has_refused = true;
		return (struct file_block){ 0 };
	}
	checksum_t checksum = XXH3_64bits_withSeed(data, size, block.offset);

	buffer_add(&block_file->pending, data, size);
	buffer_add(&block_file->pending, &checksum, sizeof(checksum));
	if (block_file->pending.size >= FLUSH_SIZE)
		block_file_flush(block_file);
	return block;
}

static bool transfer(const struct block_file *block_file, uint64_t offset, char *data, size_t size,
		     bool writes)
{
	while (size) {
		uint64_t place = block_file->is_ring ? offset % block_file->limit : offset;
		size_t part =
			block_file->is_ring ? min((uint64_t)size, block_file->limit - place) : size;
		ssize_t done = writes ? pwrite(block_file->descriptor, data, part, (off_t)place)
				      : pread(block_file->descriptor, data, part, (off_t)place);

		if (done <= 0)
			return false;
		offset += done;
		data += done;
		size -= done;
	}
	return true;
}

void block_file_flush(struct block_file *block_file)
{
	if (block_file->write_errno)
		return;
	if (!transfer(block_file, block_file->written, block_file->pending.data,
		      block_file->pending.size, true)) {
		block_file->write_errno = errno ?: ENOSPC;
		return;
	}
	block_file->written += block_file->pending.size;
	block_file->pending.size = 0;
}

static bool load(const struct block_file *block_file, uint64_t offset, size_t size,
		 struct buffer *out)
{
	if (offset > block_file_size(block_file) || size > block_file_size(block_file) - offset)
		return false;
	buffer_reserve(out, size);
	if (offset < block_file->written)
		return transfer(block_file, offset, out->data, size, false);
	memcpy(out->data, block_file->pending.data + (offset - block_file->written), size);
	return true;
}

bool block_file_read(struct block_file *block_file, struct file_block block, struct buffer *out)
{
	checksum_t checksum;

	out->size = 0;
	if (!block.size ||
	    (block_file->is_ring && block.offset + block_file->limit < block_file_size(block_file)))
		return false;
	if (load(block_file, block.offset, block.size + sizeof(checksum), out)) {
		memcpy(&checksum, out->data + block.size, sizeof(checksum));
		if (checksum == XXH3_64bits_withSeed(out->data, block.size, block.offset)) {
			out->size = block.size;
			return true;
		}
	}
	block_file->is_damaged = true;
	return false;
}
