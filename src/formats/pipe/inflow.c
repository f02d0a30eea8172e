#include "formats/pipe/inflow.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"

#define READ_SIZE (256 << 10)
/* The writer has usually had the same Ctrl-C, and has its last events to send. */
#define DRAIN_TIME NS_PER_SECOND

static void fail(struct inflow *inflow, const char *path)
{
	inflow->error = inflow->error ?: error_errno("%s", path);
	inflow->has_ended = true;
}

/* poll() on trace_pipe may wait for its buffer to be half full, so it is read at every tick. */
static void start(struct inflow *inflow)
{
	int descriptor = inflow->pipe->descriptor;
	struct stat status;

	inflow->last_arrival = clock_now(CLOCK_MONOTONIC);
	inflow->is_tracefs = !fstat(descriptor, &status) && S_ISREG(status.st_mode);
	if (inflow->is_tracefs)
		fcntl(descriptor, F_SETFL, fcntl(descriptor, F_GETFL) | O_NONBLOCK);
}

static bool read_begun(struct inflow *inflow)
{
	const struct file *begun = inflow->pipe->begun;

	if (!begun || inflow->begun_offset == begun->size)
		return false;
	size_t size = file_read(begun, inflow->begun_offset,
				buffer_reserve(&inflow->held, READ_SIZE), READ_SIZE);

	if (!size)
		fail(inflow, begun->path);
	inflow->held.size += size;
	inflow->begun_offset += size;
	return true;
}

static bool is_readable(struct inflow *inflow)
{
	int descriptor = inflow->pipe->descriptor;
	int64_t timeout = inflow->is_tracefs && !inflow->quiet_for ? 0 : INFLOW_TICK;

	if (!inflow->was_stopped) {
		enum feed_wake wake = feed_wait(inflow->feed, descriptor, POLLIN, timeout);

		if (wake != FEED_STOPPED)
			return wake == FEED_READY || inflow->is_tracefs;
		inflow->was_stopped = true;
		inflow->deadline = clock_now(CLOCK_MONOTONIC) + DRAIN_TIME;
		return false;
	}
	inflow->has_ended = clock_now(CLOCK_MONOTONIC) > inflow->deadline;
	return inflow->is_tracefs ||
	       poll(&(struct pollfd){ descriptor, POLLIN }, 1, INFLOW_TICK / NS_PER_MS) > 0;
}

static bool read_pipe(struct inflow *inflow)
{
	if (!is_readable(inflow))
		return false;
	ssize_t size =
		read(inflow->pipe->descriptor, buffer_reserve(&inflow->held, READ_SIZE), READ_SIZE);

	if (size > 0)
		inflow->held.size += size;
	else if (size < 0 && errno != EAGAIN && errno != EINTR)
		fail(inflow, inflow->pipe->path);
	else
		inflow->has_ended |= !size || (inflow->is_tracefs && inflow->was_stopped);
	/* Ctrl-C may reach the writer first. */
	if (!size && !inflow->is_tracefs &&
	    feed_wait(inflow->feed, -1, 0, INFLOW_TICK / 10) == FEED_STOPPED)
		inflow->was_stopped = true;
	return size > 0;
}

void inflow_wait(struct inflow *inflow)
{
	struct buffer *held = &inflow->held;

	if (inflow->has_ended)
		return;
	if (!inflow->last_arrival)
		start(inflow);
	if (inflow->used)
		memmove(held->data, held->data + inflow->used, held->size -= inflow->used);
	inflow->used = 0;
	buffer_reserve(held, READ_SIZE);
	if (inflow->saved && fflush(inflow->saved))
		fail(inflow, inflow->feed->save_path);
	if (read_begun(inflow) || read_pipe(inflow)) {
		inflow->last_arrival = clock_now(CLOCK_MONOTONIC);
		inflow->quiet_for = 0;
	} else {
		inflow->quiet_for = clock_now(CLOCK_MONOTONIC) - inflow->last_arrival;
	}
	if (inflow->tend)
		inflow->tend(inflow->feed, inflow->was_stopped);
}

bool inflow_need(struct inflow *inflow, size_t size)
{
	while (inflow_bytes(inflow).size < size && !inflow->has_ended)
		inflow_wait(inflow);
	return inflow_bytes(inflow).size >= size;
}

void inflow_save(struct inflow *inflow, const void *data, size_t size)
{
	const char *path = inflow->feed->save_path;

	if (!path || inflow->error)
		return;
	inflow->saved = inflow->saved ?: fopen(path, "wxe");
	if (!inflow->saved || fwrite_unlocked(data, 1, size, inflow->saved) != size)
		fail(inflow, path);
}

struct error *inflow_finish(struct inflow *inflow)
{
	if (inflow->saved && fclose(inflow->saved))
		fail(inflow, inflow->feed->save_path);
	buffer_free(&inflow->held);
	return inflow->error;
}
