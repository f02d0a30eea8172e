#include "formats/perf/decompress.h"

#include "base/spool.h"

#define WRITE_SIZE (256 << 10)

static struct error *start(struct perf_decompressor *decompressor, const char *path)
{
	AUTO_FREE char *name = xasprintf("%s (decompressed)", path);

	decompressor->context = ZSTD_createDCtx();
	if (!decompressor->context)
		return error_new("%s: zstd did not start", path);
	return decompressor->take ? NULL : file_create_temporary(name, &decompressor->region.file);
}

static struct error *flush(struct perf_decompressor *decompressor)
{
	size_t size = decompressor->pending.size;

	decompressor->pending.size = 0;
	return size && !decompressor->take
		       ? file_append(decompressor->region.file, decompressor->pending.data, size)
		       : NULL;
}

void decompressor_fail(struct perf_decompressor *decompressor)
{
	if (!decompressor->context)
		return;
	decompressor->has_failed = true;
	decompressor->region.fault = "the rest could not be decompressed";
}

static void report_corruption(struct perf_decompressor *decompressor, struct source *source,
			      const char *path, uint64_t offset, const char *cause)
{
	if (source)
		source_note_damage(source, error_at(path, offset,
						    "the compressed data is spoiled: %s", cause));
	decompressor_fail(decompressor);
}

struct error *decompressor_add(struct perf_decompressor *decompressor, struct source *source,
			       const char *path, struct bytes record)
{
	uint32_t type = record_type(bytes_take(&record, RECORD_HEADER_SIZE), record.swapped);
	/* The second form is padded, and says how much of it counts. */
	uint64_t size = type == RECORD_COMPRESSED2 ? bytes_u64(&record) : bytes_left(&record);
	ZSTD_inBuffer in = { bytes_take(&record, size), size, 0 };

	if (!decompressor->context)
		TRY(start(decompressor, path));
	if (!in.src && !decompressor->has_failed)
		report_corruption(decompressor, source, path, record.file_offset,
				  "it is longer than its record");
	decompressor->input_size += record.size;
	for (bool more = true; more && !decompressor->has_failed;) {
		ZSTD_outBuffer out = { buffer_reserve(&decompressor->pending, WRITE_SIZE),
				       WRITE_SIZE, 0 };
		size_t result = ZSTD_decompressStream(decompressor->context, &out, &in);

		if (ZSTD_isError(result))
			report_corruption(decompressor, source, path, record.file_offset,
					  ZSTD_getErrorName(result));
		decompressor->pending.size += out.pos;
		more = in.pos < in.size || out.pos == out.size;
		if (decompressor->take) {
			TRY(decompressor->take(decompressor));
		} else if (decompressor->pending.size >= WRITE_SIZE) {
			TRY(flush(decompressor));
			TRY(spool_check_size(path, decompressor->input_size,
					     decompressor->region.file->size));
		}
	}
	return NULL;
}

struct error *decompressor_finish(struct perf_decompressor *decompressor)
{
	struct error *error = flush(decompressor);

	if (decompressor->region.file)
		decompressor->region.end = decompressor->region.file->size;
	ZSTD_freeDCtx(decompressor->context);
	buffer_free(&decompressor->pending);
	return error;
}
