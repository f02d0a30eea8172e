#include "formats/pipe/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"

#define READ_SIZE (256 << 10)
/* How long to read on after Ctrl-C, which the writer usually gets too, for its last events. */
#define DRAIN_TIME NS_PER_SECOND

static void fail(struct pipe_reader *reader, const char *path)
{
	reader->error = reader->error ?: error_errno("%s", path);
	reader->has_ended = true;
}

/* poll() on trace_pipe may wait for its buffer to be half full, so it is read at every tick. */
static void start(struct pipe_reader *reader)
{
	int descriptor = reader->pipe->descriptor;
	struct stat status;

	reader->last_arrival = clock_now(CLOCK_MONOTONIC);
	reader->is_tracefs = !fstat(descriptor, &status) && S_ISREG(status.st_mode);
	if (reader->is_tracefs)
		fcntl(descriptor, F_SETFL, fcntl(descriptor, F_GETFL) | O_NONBLOCK);
}

static bool read_probed_bytes(struct pipe_reader *reader)
{
	const struct file *begun = reader->pipe->begun;

	if (!begun || reader->probed_offset == begun->size)
		return false;
	size_t size = file_read(begun, reader->probed_offset,
				buffer_reserve(&reader->buffer, READ_SIZE), READ_SIZE);

	if (!size)
		fail(reader, begun->path);
	reader->buffer.size += size;
	reader->probed_offset += size;
	return true;
}

static bool is_readable(struct pipe_reader *reader)
{
	int descriptor = reader->pipe->descriptor;
	int64_t timeout = reader->is_tracefs && !reader->idle_ns ? 0 : PIPE_TICK;

	if (!reader->was_stopped) {
		enum feed_wake wake = feed_wait(reader->feed, descriptor, POLLIN, timeout);

		if (wake != FEED_STOPPED)
			return wake == FEED_READY || reader->is_tracefs;
		reader->was_stopped = true;
		reader->deadline = clock_now(CLOCK_MONOTONIC) + DRAIN_TIME;
		return false;
	}
	reader->has_ended = clock_now(CLOCK_MONOTONIC) > reader->deadline;
	return reader->is_tracefs ||
	       poll(&(struct pollfd){ descriptor, POLLIN }, 1, PIPE_TICK / NS_PER_MS) > 0;
}

static bool read_pipe(struct pipe_reader *reader)
{
	if (!is_readable(reader))
		return false;
	ssize_t size = read(reader->pipe->descriptor, buffer_reserve(&reader->buffer, READ_SIZE),
			    READ_SIZE);

	if (size > 0)
		reader->buffer.size += size;
	else if (size < 0 && errno != EAGAIN && errno != EINTR)
		fail(reader, reader->pipe->path);
	else
		reader->has_ended |= !size || (reader->is_tracefs && reader->was_stopped);
	/* Ctrl-C may reach the writer first. */
	if (!size && !reader->is_tracefs &&
	    feed_wait(reader->feed, -1, 0, PIPE_TICK / 10) == FEED_STOPPED)
		reader->was_stopped = true;
	return size > 0;
}

void pipe_read_more(struct pipe_reader *reader)
{
	struct buffer *buffer = &reader->buffer;

	if (reader->has_ended)
		return;
	if (!reader->last_arrival)
		start(reader);
	if (reader->consumed)
		memmove(buffer->data, buffer->data + reader->consumed,
			buffer->size -= reader->consumed);
	reader->consumed = 0;
	buffer_reserve(buffer, READ_SIZE);
	if (reader->saved && fflush(reader->saved))
		fail(reader, reader->feed->save_path);
	if (read_probed_bytes(reader) || read_pipe(reader)) {
		reader->last_arrival = clock_now(CLOCK_MONOTONIC);
		reader->idle_ns = 0;
	} else {
		reader->idle_ns = clock_now(CLOCK_MONOTONIC) - reader->last_arrival;
	}
	if (reader->on_tick)
		reader->on_tick(reader->feed, reader->was_stopped);
}

bool pipe_await_bytes(struct pipe_reader *reader, size_t size)
{
	while (pipe_peek(reader).size < size && !reader->has_ended)
		pipe_read_more(reader);
	return pipe_peek(reader).size >= size;
}

void pipe_save(struct pipe_reader *reader, const void *data, size_t size)
{
	const char *path = reader->feed->save_path;

	if (!path || reader->error)
		return;
	reader->saved = reader->saved ?: fopen(path, "wxe");
	if (!reader->saved || fwrite_unlocked(data, 1, size, reader->saved) != size)
		fail(reader, path);
}

struct error *pipe_finish(struct pipe_reader *reader)
{
	if (reader->saved && fclose(reader->saved))
		fail(reader, reader->feed->save_path);
	buffer_free(&reader->buffer);
	return reader->error;
}
