#include "formats/perf/expand.h"

#include <inttypes.h>

#include "base/spool.h"

enum {
	WRITE_SIZE = 256 << 10
};

static struct error *start(struct expansion *expansion, const char *path)
{
	AUTO_FREE char *name = xasprintf("%s (decompressed)", path);

	expansion->context = ZSTD_createDCtx();
	if (!expansion->context)
		return error_new("%s: zstd did not start", path);
	return expansion->take ? NULL : file_create_temporary(name, &expansion->part.file);
}

static struct error *flush(struct expansion *expansion)
{
	size_t size = expansion->pending.size;

	expansion->pending.size = 0;
	return size && !expansion->take
		       ? file_append(expansion->part.file, expansion->pending.data, size)
		       : NULL;
}

void expansion_cut(struct expansion *expansion)
{
	if (!expansion->context)
		return;
	expansion->is_spoiled = true;
	expansion->part.fault = "the rest could not be decompressed";
}

static void spoil(struct expansion *expansion, struct source *source, const char *path,
		  uint64_t offset, const char *cause)
{
	if (source)
		source_note_damage(source, error_at(path, offset,
						    "the compressed data is spoiled: %s", cause));
	expansion_cut(expansion);
}

struct error *expansion_add(struct expansion *expansion, struct source *source, const char *path,
			    struct bytes record)
{
	uint32_t type = record_type(bytes_take(&record, RECORD_HEADER_SIZE), record.swapped);
	/* The second form is padded, and says how much of it counts. */
	uint64_t size = type == RECORD_COMPRESSED2 ? bytes_u64(&record) : bytes_left(&record);
	ZSTD_inBuffer in = { bytes_take(&record, size), size, 0 };

	if (!expansion->context)
		TRY(start(expansion, path));
	if (!in.src && !expansion->is_spoiled)
		spoil(expansion, source, path, record.file_offset, "it is longer than its record");
	expansion->input_size += record.size;
	for (bool more = true; more && !expansion->is_spoiled;) {
		ZSTD_outBuffer out = { buffer_reserve(&expansion->pending, WRITE_SIZE), WRITE_SIZE,
				       0 };
		size_t result = ZSTD_decompressStream(expansion->context, &out, &in);

		if (ZSTD_isError(result))
			spoil(expansion, source, path, record.file_offset,
			      ZSTD_getErrorName(result));
		expansion->pending.size += out.pos;
		more = in.pos < in.size || out.pos == out.size;
		if (expansion->take) {
			TRY(expansion->take(expansion));
		} else if (expansion->pending.size >= WRITE_SIZE) {
			TRY(flush(expansion));
			TRY(spool_check_size(path, expansion->input_size,
					     expansion->part.file->size));
		}
	}
	return NULL;
}

struct error *expansion_finish(struct expansion *expansion)
{
	struct error *error = flush(expansion);

	if (expansion->part.file)
		expansion->part.end = expansion->part.file->size;
	ZSTD_freeDCtx(expansion->context);
	buffer_free(&expansion->pending);
	return error;
}
