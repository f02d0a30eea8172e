#include "index/block_file.h"

#include <errno.h>
#include <unistd.h>
#include <xxhash.h>

enum {
	FLUSH_SIZE = 256 * 1024
};

/* The offset is the seed, so that a sound block in the wrong place does not pass. */
typedef XXH64_hash_t checksum_t;

static bool has_room(const struct block_file *file, size_t size, bool is_dispensable)
{
	uint64_t room = is_dispensable ? file->limit / 4 * 3 : file->limit;

	return (file->is_ring ? 0 : block_file_size(file)) + size + sizeof(checksum_t) <= room;
}

struct file_block block_file_add(struct block_file *file, const void *data, size_t size,
				 bool is_dispensable)
{
	struct file_block block = { block_file_size(file), size };

	if (file->write_errno || !has_room(file, size, is_dispensable)) {
		file->has_refused = true;
		return (struct file_block){ 0 };
	}
	checksum_t checksum = XXH3_64bits_withSeed(data, size, block.offset);

	buffer_add(&file->pending, data, size);
	buffer_add(&file->pending, &checksum, sizeof(checksum));
	if (file->pending.size >= FLUSH_SIZE)
		block_file_flush(file);
	return block;
}

static bool transfer(const struct block_file *file, uint64_t offset, char *data, size_t size,
		     bool writes)
{
	while (size) {
		uint64_t place = file->is_ring ? offset % file->limit : offset;
		size_t part = file->is_ring ? min((uint64_t)size, file->limit - place) : size;
		ssize_t done = writes ? pwrite(file->descriptor, data, part, (off_t)place)
				      : pread(file->descriptor, data, part, (off_t)place);

		if (done <= 0)
			return false;
		offset += done;
		data += done;
		size -= done;
	}
	return true;
}

void block_file_flush(struct block_file *file)
{
	if (file->write_errno)
		return;
	if (!transfer(file, file->written, file->pending.data, file->pending.size, true)) {
		file->write_errno = errno ?: ENOSPC;
		return;
	}
	file->written += file->pending.size;
	file->pending.size = 0;
}

static bool load(const struct block_file *file, uint64_t offset, size_t size, struct buffer *out)
{
	if (offset > block_file_size(file) || size > block_file_size(file) - offset)
		return false;
	buffer_reserve(out, size);
	if (offset < file->written)
		return transfer(file, offset, out->data, size, false);
	memcpy(out->data, file->pending.data + (offset - file->written), size);
	return true;
}

bool block_file_read(struct block_file *file, struct file_block block, struct buffer *out)
{
	checksum_t checksum;

	out->size = 0;
	if (!block.size || (file->is_ring && block.offset + file->limit < block_file_size(file)))
		return false;
	if (load(file, block.offset, block.size + sizeof(checksum), out)) {
		memcpy(&checksum, out->data + block.size, sizeof(checksum));
		if (checksum == XXH3_64bits_withSeed(out->data, block.size, block.offset)) {
			out->size = block.size;
			return true;
		}
	}
	file->is_damaged = true;
	return false;
}
