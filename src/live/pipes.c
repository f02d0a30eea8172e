#include "live/pipes.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/spool.h"

/* The total wait since the first byte. A decompressor seldom keeps its reader waiting so long. */
#define LIVE_AFTER_WAITING (500 * NS_PER_MS)

enum {
	BLOCK_SIZE = 256 << 10
};

struct error *pipes_add(pipe_list *pipes, const char *path)
{
	if (!is_pipe(path))
		return NULL;
	struct live_pipe *pipe = vector_add(pipes);

	*pipe = (struct live_pipe){ path, -1 };
	TRY(open_pipe(path, &pipe->descriptor));
	return file_create_temporary(path, &pipe->begun);
}

/* A pipe that is still empty gets the benefit of the doubt. */
static bool can_be_followed(const pipe_list *pipes)
{
	AUTO_FREE uint8_t *head = xmalloc(INPUT_HEAD_SIZE);

	vector_for_each(pipe, pipes) {
		size_t size = file_read(pipe->begun, 0, head, INPUT_HEAD_SIZE);

		if (size && !pipe_can_be_followed(head, size))
			return false;
	}
	return true;
}

static struct error *read_block(struct live_pipe *pipe, struct pollfd *awaited, char *block)
{
	ssize_t got = read(pipe->descriptor, block, BLOCK_SIZE);

	if (got < 0)
		return errno == EINTR || errno == EAGAIN ? NULL : error_errno("%s", pipe->path);
	if (!got)
		awaited->fd = -1;
	return file_append(pipe->begun, block, got);
}

struct error *pipes_probe(pipe_list *pipes, bool must_follow, bool *are_live)
{
	AUTO_FREE struct pollfd *awaited = xcalloc(pipes->count, sizeof(*awaited));
	AUTO_FREE char *block = xmalloc(BLOCK_SIZE);
	bool has_begun = must_follow;
	size_t open = pipes->count;

	for (size_t i = 0; i < pipes->count; i++)
		awaited[i] = (struct pollfd){ pipes->items[i].descriptor, POLLIN };
	for (int64_t left = LIVE_AFTER_WAITING; open && left > 0;) {
		int64_t before = clock_now(CLOCK_MONOTONIC);
		struct timespec timeout = to_timespec(left);

		if (ppoll(awaited, pipes->count, has_begun ? &timeout : NULL, NULL) < 0) {
			if (errno != EINTR)
				return error_errno("cannot wait for %s", pipes->items->path);
			continue;
		}
		left -= has_begun ? clock_now(CLOCK_MONOTONIC) - before : 0;
		for (size_t i = 0; i < pipes->count; i++) {
			if (!awaited[i].revents)
				continue;
			TRY(read_block(&pipes->items[i], &awaited[i], block));
			open -= awaited[i].fd < 0;
			has_begun = true;
		}
	}
	*are_live = (open || must_follow) && can_be_followed(pipes);
	return NULL;
}

void pipes_free(pipe_list *pipes)
{
	vector_for_each(pipe, pipes) {
		if (pipe->descriptor >= 0)
			close(pipe->descriptor);
		file_close(pipe->begun);
	}
	vector_free(pipes);
}
