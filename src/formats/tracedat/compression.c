#include "formats/tracedat/compression.h"

#include <zlib.h>
#include <zstd.h>

#include "base/bytes.h"

bool block_read_header(const struct file *file, bool swapped, uint64_t offset,
		       struct compressed_block *block)
{
	uint8_t header[BLOCK_HEADER_SIZE];

	if (file_read(file, offset, header, sizeof(header)) != sizeof(header))
		return false;
	*block = (struct compressed_block){ offset, load32(header, swapped),
					    load32(header + 4, swapped) };
	return true;
}

bool block_is_plausible(struct compressed_block block, uint32_t limit)
{
	return block.size <= limit && block.stored_size &&
	       block.stored_size <= ZSTD_compressBound(block.size);
}

static bool decompress_zstd(struct compression *compression, struct compressed_block block,
			    const void *from, void *to)
{
	ZSTD_DCtx *context = NULL;

	for (size_t i = 0; !context && i < ARRAY_SIZE(compression->idle); i++)
		context = atomic_exchange(&compression->idle[i], NULL);
	context = context ?: ZSTD_createDCtx();
	bool whole = context && ZSTD_decompressDCtx(context, to, block.size, from,
						    block.stored_size) == block.size;

	for (size_t i = 0; context && i < ARRAY_SIZE(compression->idle); i++)
		context = atomic_exchange(&compression->idle[i], context);
	ZSTD_freeDCtx(context);
	return whole;
}

static bool decompress_zlib(struct compressed_block block, const void *from, void *to)
{
	uLongf size = block.size;

	return uncompress(to, &size, from, block.stored_size) == Z_OK && size == block.size;
}

const char *block_load(struct compression *compression, const struct file *file,
		       struct compressed_block block, struct buffer *out)
{
	out->size = 0;
	if (block_end(block) > file->size)
		return "is cut short";
	AUTO_FREE void *stored = xmalloc(block.stored_size);
	char *to = buffer_reserve(out, block.size);

	if (file_read(file, block.offset + BLOCK_HEADER_SIZE, stored, block.stored_size) !=
	    block.stored_size)
		return "cannot be read";
	if (compression->algorithm == ALGORITHM_ZLIB
		    ? !decompress_zlib(block, stored, to)
		    : !decompress_zstd(compression, block, stored, to))
		return "cannot be decompressed";
	out->size = block.size;
	return NULL;
}

uint64_t block_find_next(const struct compression *compression, const struct file *file,
			 uint64_t offset, uint64_t end)
{
	const char *magic =
		compression->algorithm == ALGORITHM_ZLIB ? "\x78\xda" : "\x28\xb5\x2f\xfd";
	const size_t length = strlen(magic);
	char window[4096];

	for (uint64_t at = offset + BLOCK_HEADER_SIZE + 1; at < end;) {
		size_t size = file_read(file, at, window, min(sizeof(window), end - at));
		const char *found = memmem(window, size, magic, length);

		if (found)
			return at + (found - window) - BLOCK_HEADER_SIZE;
		if (size < sizeof(window))
			break;
		at += size - length + 1;
	}
	return end;
}

void compression_free(struct compression *compression)
{
	for (size_t i = 0; i < ARRAY_SIZE(compression->idle); i++)
		ZSTD_freeDCtx(atomic_exchange(&compression->idle[i], NULL));
}
