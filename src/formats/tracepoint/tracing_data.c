#include "formats/tracepoint/tracing_data.h"

bool tracing_read_signature(struct bytes *data, struct tracing_signature *signature)
{
	const uint8_t *magic = bytes_take(data, TRACING_MAGIC_SIZE);

	signature->version = bytes_string(data);
	data->swapped = !!bytes_u8(data) != HOST_IS_BIG_ENDIAN;
	signature->long_size = bytes_u8(data);
	signature->page_size = bytes_u32(data);
	return magic && !memcmp(magic, TRACING_MAGIC, TRACING_MAGIC_SIZE);
}

static struct bytes read_named_file(struct bytes *data)
{
	bytes_string(data);
	return bytes_slice(data, bytes_u64(data));
}

uint8_t tracing_read_headers(struct bytes *data)
{
	static const char narrow[] = "commit;\toffset:8;\tsize:4;",
			  wide[] = "commit;\toffset:8;\tsize:8;";
	struct bytes page = read_named_file(data);

	read_named_file(data);
	if (page.size && memmem(page.data, page.size, wide, strlen(wide)))
		return 8;
	return page.size && memmem(page.data, page.size, narrow, strlen(narrow)) ? 4 : 0;
}

void tracing_read_system(struct bytes *data, const char *system, struct tracepoints *tracepoints,
			 struct source *source)
{
	for (uint32_t left = bytes_u32(data); left && !data->overrun; left--) {
		struct bytes format = bytes_slice(data, bytes_u64(data));

		if (tracepoints && !data->overrun)
			tracepoints_add(tracepoints, source, system, format);
	}
}

void tracing_read_systems(struct bytes *data, struct tracepoints *tracepoints,
			  struct source *source)
{
	for (uint32_t left = bytes_u32(data); left && !data->overrun; left--)
		tracing_read_system(data, bytes_string(data), tracepoints, source);
}

struct error *tracepoints_from_tracing_data(struct tracepoints *tracepoints, struct source *source,
					    struct bytes data)
{
	struct tracing_signature signature;

	if (!tracing_read_signature(&data, &signature))
		return error_at(source->path, data.file_offset,
				"the tracepoint formats do not begin with their magic number");
	tracepoints->swapped = data.swapped;
	tracepoints->long_size = tracing_read_headers(&data) ?: signature.long_size;
	tracing_read_system(&data, "ftrace", tracepoints, source);
	tracing_read_systems(&data, tracepoints, source);
	if (data.overrun)
		return error_at(source->path, bytes_offset(&data),
				"the tracepoint formats are cut short");
	return NULL;
}
