#include "base/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

#include "base/bytes.h"

enum {
	BLOCK_SIZE = 256 * 1024,
	ZSTD_LARGEST_WINDOW_LOG = 30,
	GZIP_WINDOW_BITS = 16 + MAX_WBITS,
};

/* Turns some of @in into some of @out. Returns the cause of a failure, or NULL. */
typedef const char *step_function(void *state, ZSTD_inBuffer *in, ZSTD_outBuffer *out,
				  bool *at_frame_end);

static const char *zstd_step(void *state, ZSTD_inBuffer *in, ZSTD_outBuffer *out,
			     bool *at_frame_end)
{
	size_t result = ZSTD_decompressStream(state, out, in);

	*at_frame_end = !result;
	return ZSTD_isError(result) ? ZSTD_getErrorName(result) : NULL;
}

static const char *gzip_step(void *state, ZSTD_inBuffer *in, ZSTD_outBuffer *out,
			     bool *at_frame_end)
{
	z_stream *stream = state;

	stream->next_in = (Bytef *)in->src + in->pos;
	stream->avail_in = in->size - in->pos;
	stream->next_out = out->dst;
	stream->avail_out = out->size;
	int result = inflate(stream, Z_NO_FLUSH);

	in->pos = in->size - stream->avail_in;
	out->pos = out->size - stream->avail_out;
	*at_frame_end = result == Z_STREAM_END;
	if (*at_frame_end)
		inflateReset(stream); /* Another member may follow. */
	else if (result != Z_OK && result != Z_BUF_ERROR)
		return stream->msg ?: zError(result);
	return NULL;
}

struct error *spool_check_size(const char *path, uint64_t input, uint64_t output)
{
	if (output > SPOOL_MAX_SIZE ||
	    (output > SPOOL_FREE_SIZE && output / SPOOL_MAX_RATIO > input))
		return error_at(
			path, input,
			"the data expands past the limit of %d times its size, or %llu GiB; if it is sound, decompress it first",
			SPOOL_MAX_RATIO, SPOOL_MAX_SIZE >> 30);
	return NULL;
}

static struct error *decompress(const struct file *from, step_function *step, void *state,
				struct file *to, struct error **damage)
{
	AUTO_FREE char *input = xmalloc(BLOCK_SIZE);
	AUTO_FREE char *output = xmalloc(BLOCK_SIZE);
	ZSTD_inBuffer in = { input, 0, 0 };
	bool at_frame_end = false, output_was_full = false;
	const char *cause = NULL;
	uint64_t offset = 0;

	while (!cause) {
		ZSTD_outBuffer out = { output, BLOCK_SIZE, 0 };

		if (in.pos == in.size && (at_frame_end || !output_was_full)) {
			offset += in.size;
			in = (ZSTD_inBuffer){ input, file_read(from, offset, input, BLOCK_SIZE),
					      0 };
			if (!in.size && at_frame_end)
				return NULL;
			if (!in.size)
				break;
		}
		cause = step(state, &in, &out, &at_frame_end);
		output_was_full = out.pos == out.size;
		TRY(spool_check_size(from->path, offset + in.pos, to->size + out.pos));
		TRY(file_append(to, output, out.pos));
	}
	*damage = error_at(from->path, offset + in.pos, "the compressed data is %s%s",
			   cause ? "spoiled: " : "cut short", cause ?: "");
	return NULL;
}

static struct error *expand(const struct file *from, bool is_gzip, struct file *to,
			    struct error **damage)
{
	struct error *error;

	if (is_gzip) {
		z_stream stream = { 0 };

		if (inflateInit2(&stream, GZIP_WINDOW_BITS) != Z_OK)
			return error_new("%s: zlib did not start", from->path);
		error = decompress(from, gzip_step, &stream, to, damage);
		inflateEnd(&stream);
	} else {
		ZSTD_DCtx *context = ZSTD_createDCtx();

		if (!context)
			return error_new("%s: zstd did not start", from->path);
		ZSTD_DCtx_setParameter(context, ZSTD_d_windowLogMax, ZSTD_LARGEST_WINDOW_LOG);
		error = decompress(from, zstd_step, context, to, damage);
		ZSTD_freeDCtx(context);
	}
	return error;
}

static struct error *drain(int descriptor, struct file *to)
{
	AUTO_FREE char *block = xmalloc(BLOCK_SIZE);

	for (;;) {
		ssize_t got = read(descriptor, block, BLOCK_SIZE);

		if (!got)
			return NULL;
		if (got > 0)
			TRY(file_append(to, block, got));
		else if (errno != EINTR)
			return error_errno("%s", to->path);
	}
}

bool is_pipe(const char *path)
{
	struct stat status;

	/* Files in /proc and tracefs are regular, but claim to be empty. */
	return !strcmp(path, "-") ||
	       (!stat(path, &status) &&
		(S_ISFIFO(status.st_mode) || (S_ISREG(status.st_mode) && !status.st_size)));
}

struct error *open_pipe(const char *path, int *descriptor)
{
	*descriptor = strcmp(path, "-") != 0 ? open(path, O_RDONLY | O_CLOEXEC)
					     : fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
	if (*descriptor < 0)
		return error_errno("%s", path);
	if (isatty(*descriptor))
		return error_new("%s: this is a terminal; pipe a trace in, or name a file", path);
	return NULL;
}

/* Replaces a compressed @file with what it holds. */
static struct error *undo_compression(struct file **file, struct error **damage)
{
	uint8_t magic[4] = { 0 };

	file_read(*file, 0, magic, sizeof(magic));
	uint32_t word = load32(magic, HOST_IS_BIG_ENDIAN);
	bool is_gzip = (word & 0xffffff) == 0x088b1f;

	if (!is_gzip && word != ZSTD_MAGICNUMBER &&
	    (word & ZSTD_MAGIC_SKIPPABLE_MASK) != ZSTD_MAGIC_SKIPPABLE_START)
		return NULL;
	AUTO_FILE *stored = *file;

	*file = NULL;
	TRY(file_create_temporary(stored->path, file));
	return expand(stored, is_gzip, *file, damage);
}

struct error *spool_rest(int descriptor, struct file **file, struct error **damage)
{
	return drain(descriptor, *file) ?: undo_compression(file, damage);
}

/* The caller closes @file, unless it is NULL, even if this fails. */
static struct error *copy_pipe(const char *path, struct file **file)
{
	int descriptor;
	struct error *error = open_pipe(path, &descriptor);

	error = error ?: file_create_temporary(path, file);
	error = error ?: drain(descriptor, *file);
	if (descriptor >= 0)
		close(descriptor);
	return error;
}

struct error *spool_open(struct file_pool *pool, const char *path, struct file **file,
			 struct error **damage)
{
	AUTO_FILE *opened = NULL;

	TRY(is_pipe(path) ? copy_pipe(path, &opened) : file_open(pool, path, &opened));
	TRY(undo_compression(&opened, damage));
	*file = opened;
	opened = NULL;
	return NULL;
}
