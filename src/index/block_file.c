#include "index/block_file.h"

#include <errno.h>
#include <unistd.h>
#include <xxhash.h>

enum {
	FLUSH_SIZE = 256 * 1024
};

/* The offset is the seed, so that a sound block in the wrong place does not pass. */
typedef XXH64_hash_t checksum_t;

static bool has_room(const struct vault *vault, size_t size, bool is_dispensable)
{
	uint64_t room = is_dispensable ? vault->limit / 4 * 3 : vault->limit;

	return (vault->is_ring ? 0 : vault_size(vault)) + size + sizeof(checksum_t) <= room;
}

struct block vault_add(struct vault *vault, const void *data, size_t size, bool is_dispensable)
{
	struct block block = { vault_size(vault), size };

	if (vault->write_errno || !has_room(vault, size, is_dispensable)) {
		vault->has_refused = true;
		return (struct block){ 0 };
	}
	checksum_t checksum = XXH3_64bits_withSeed(data, size, block.offset);

	buffer_add(&vault->pending, data, size);
	buffer_add(&vault->pending, &checksum, sizeof(checksum));
	if (vault->pending.size >= FLUSH_SIZE)
		vault_flush(vault);
	return block;
}

static bool transfer(const struct vault *vault, uint64_t offset, char *data, size_t size,
		     bool writes)
{
	while (size) {
		uint64_t place = vault->is_ring ? offset % vault->limit : offset;
		size_t part = vault->is_ring ? min((uint64_t)size, vault->limit - place) : size;
		ssize_t done = writes ? pwrite(vault->descriptor, data, part, (off_t)place)
				      : pread(vault->descriptor, data, part, (off_t)place);

		if (done <= 0)
			return false;
		offset += done;
		data += done;
		size -= done;
	}
	return true;
}

void vault_flush(struct vault *vault)
{
	if (vault->write_errno)
		return;
	if (!transfer(vault, vault->written, vault->pending.data, vault->pending.size, true)) {
		vault->write_errno = errno ?: ENOSPC;
		return;
	}
	vault->written += vault->pending.size;
	vault->pending.size = 0;
}

static bool load(const struct vault *vault, uint64_t offset, size_t size, struct buffer *out)
{
	if (offset > vault_size(vault) || size > vault_size(vault) - offset)
		return false;
	buffer_reserve(out, size);
	if (offset < vault->written)
		return transfer(vault, offset, out->data, size, false);
	memcpy(out->data, vault->pending.data + (offset - vault->written), size);
	return true;
}

bool vault_read(struct vault *vault, struct block block, struct buffer *out)
{
	checksum_t checksum;

	out->size = 0;
	if (!block.size || (vault->is_ring && block.offset + vault->limit < vault_size(vault)))
		return false;
	if (load(vault, block.offset, block.size + sizeof(checksum), out)) {
		memcpy(&checksum, out->data + block.size, sizeof(checksum));
		if (checksum == XXH3_64bits_withSeed(out->data, block.size, block.offset)) {
			out->size = block.size;
			return true;
		}
	}
	vault->is_damaged = true;
	return false;
}
