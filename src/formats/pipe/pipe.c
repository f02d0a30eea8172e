/* The feed of a pipe. It recognizes the format from the first bytes, and hands over to that. */
#include <unistd.h>

#include "formats/pipe/reader.h"

static const struct pipe_format *const formats[] = {
	&stream_pipe_format,
	&perf_pipe_format,
	&ftrace_pipe_format,
};

struct pipe_feed {
	struct feed feed;
	struct live_pipe pipe;
};

static const struct pipe_format *find_format(const uint8_t *head, size_t size)
{
	for (size_t i = 0; size && i < ARRAY_SIZE(formats); i++)
		if (formats[i]->recognize(head, min(size, (size_t)INPUT_HEAD_SIZE)))
			return formats[i];
	return NULL;
}

bool pipe_can_be_followed(const uint8_t *head, size_t size)
{
	return find_format(head, size);
}

static struct error *follow(struct pipe_reader *reader)
{
	const char *path = reader->pipe->path;
	struct bytes head = { 0 };

	while (head.size < INPUT_HEAD_SIZE && pipe_await_bytes(reader, head.size + 1)) {
		head = pipe_peek(reader);
		const struct pipe_format *format = find_format(head.data, head.size);

		if (format)
			return format->follow(reader);
	}
	if (!head.size)
		return error_new("%s: nothing came", path);
	return error_at(path, 0,
			"this is not what weft record -o -, perf record -o - or trace_pipe gives");
}

struct error *pipe_follow(struct feed *feed, const struct live_pipe *pipe,
			  void (*on_tick)(struct feed *feed, bool is_stopping))
{
	struct pipe_reader reader = { feed, pipe, on_tick };
	struct error *error = follow(&reader);

	/* A failure to read is the cause of any error that the format then reported. */
	return error_first(pipe_finish(&reader), error);
}

static struct error *run(struct feed *feed)
{
	struct live_pipe *pipe = &container_of(feed, struct pipe_feed, feed)->pipe;
	struct error *error = pipe_follow(feed, pipe, NULL);

	/* Close it now, so that the writer gets EPIPE at once. */
	close(pipe->descriptor);
	pipe->descriptor = -1;
	return error;
}

static void destroy(struct feed *feed)
{
	struct pipe_feed *self = container_of(feed, struct pipe_feed, feed);

	if (self->pipe.descriptor >= 0)
		close(self->pipe.descriptor);
	file_close(self->pipe.begun);
	free(self);
}

struct feed *pipe_feed_create(const struct live_pipe *pipe)
{
	struct pipe_feed *self = xmalloc(sizeof(*self));

	*self = (struct pipe_feed){ { run, destroy, pipe->path }, *pipe };
	return &self->feed;
}
