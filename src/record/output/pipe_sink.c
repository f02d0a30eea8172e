#include <endian.h>
#include <fcntl.h>

#include "base/file.h"
#include "formats/stream/frames.h"
#include "record/output/sink.h"

/* The largest size that needs no privilege. While the pipe is full, the rings are not drained. */
#define PIPE_SIZE (1 << 20)

struct pipe_sink {
	struct sink sink;
	int descriptor;
};

static struct error *send_bytes(struct sink *sink, const void *data, size_t size)
{
	return write_all(container_of(sink, struct pipe_sink, sink)->descriptor, data, size)
		       ? NULL
		       : error_errno("cannot write to standard output");
}

static struct error *send_frame(struct sink *sink, enum frame_type type, uint32_t file,
				const void *data, size_t size)
{
	struct frame_header header = { htole32(type), htole32(file), htole64(size) };

	return send_bytes(sink, &header, sizeof(header)) ?: send_bytes(sink, data, size);
}

static struct error *append(struct sink *sink, uint32_t file, const void *data, size_t size)
{
	return send_frame(sink, FRAME_DATA, file, data, size);
}

static struct error *end_round(struct sink *sink, int64_t time)
{
	uint64_t word = htole64(time);

	return send_frame(sink, FRAME_WATERMARK, 0, &word, sizeof(word));
}

static struct error *close_pipe(struct sink *sink)
{
	struct error *error = send_frame(sink, FRAME_END, 0, NULL, 0);

	free(container_of(sink, struct pipe_sink, sink));
	return error;
}

struct error *pipe_sink_open(int descriptor, const struct trace_files *files, struct sink **sink)
{
	struct pipe_sink *pipe = xmalloc(sizeof(*pipe));

	*pipe = (struct pipe_sink){ { append, end_round, close_pipe }, descriptor };
	*sink = &pipe->sink;
	fcntl(descriptor, F_SETPIPE_SZ, PIPE_SIZE);
	TRY(send_bytes(*sink, STREAM_SIGNATURE, STREAM_SIGNATURE_SIZE));
	for (uint32_t file = 0; file < files->names.count; file++) {
		const char *name = files->names.items[file];

		TRY(send_frame(*sink, FRAME_FILE, file, name, strlen(name)));
	}
	for (uint32_t file = 0; file < FIRST_STREAM_FILE; file++)
		TRY(append(*sink, file, files->preambles[file].data, files->preambles[file].size));
	return NULL;
}
