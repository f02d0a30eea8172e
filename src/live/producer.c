#include "live/producer.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "formats/scan.h"

enum {
	MESSAGES_SIZE = 1 << 20,
	LONGEST_LINE = 4096,
	STEP_MS = 5,
	STATUS_OF_USAGE = 2,
};

/* The last line is held for this long, since it becomes the error if the child then fails. */
#define HOLD_TIME (300 * NS_PER_MS)
/* For the child to end when asked, and again after SIGTERM. Closing tracepoints is slow. */
#define EXIT_TIMEOUT (3 * NS_PER_SECOND)

struct error *producer_open_pipes(struct producer *producer)
{
	memset(producer->ours, -1, sizeof(producer->ours));
	memset(producer->theirs, -1, sizeof(producer->theirs));
	for (enum producer_pipe which = 0; which < PRODUCER_PIPES; which++) {
		int ends[2];

		if (pipe2(ends, O_CLOEXEC))
			return error_errno("%s: cannot make a pipe", producer->feed.path);
		producer->ours[which] = ends[which == PRODUCER_LIFELINE];
		producer->theirs[which] = ends[which != PRODUCER_LIFELINE];
	}
	fcntl(producer->ours[PRODUCER_MESSAGES], F_SETFL, O_NONBLOCK);
	fcntl(producer->ours[PRODUCER_MESSAGES], F_SETPIPE_SZ, MESSAGES_SIZE);
	return NULL;
}

static void close_end(int *end)
{
	if (*end >= 0)
		close(*end);
	*end = -1;
}

void producer_close_ends(int ends[static PRODUCER_PIPES])
{
	for (enum producer_pipe which = 0; which < PRODUCER_PIPES; which++)
		close_end(&ends[which]);
}

/* Returns the line with our prefix, for the caller to free; or NULL if it is empty. */
static char *format_message(const struct producer *producer, const char *text, size_t length,
			    enum note_level *level)
{
	while (length && (text[length - 1] == '\n' || text[length - 1] == '\r'))
		length--;
	AUTO_FREE char *line = xasprintf("%.*s", (int)length, text);
	const char *prefix = producer->message_prefix, *rest = line;
	bool is_warning = take_prefix(&rest, "weft: ") && take_prefix(&rest, "warning: ");

	*level = is_warning ? NOTE_WARNING : NOTE_INFO;
	return *rest ? xasprintf("%s%s%s", prefix ?: "", prefix ? ": " : "", rest) : NULL;
}

static void forward_messages(struct producer *producer, bool keeps_last)
{
	struct buffer *messages = &producer->messages;
	size_t done = 0;

	while (done < messages->size) {
		size_t length = min(messages->size - done, (size_t)LONGEST_LINE);
		const char *text = messages->data + done, *end = memchr(text, '\n', length);
		enum note_level level;

		length = end ? (size_t)(end + 1 - text) : length;
		if (keeps_last && done + length == messages->size)
			break;
		AUTO_FREE char *line = format_message(producer, text, length, &level);

		if (line)
			feed_note(&producer->feed, level, "%s", line);
		done += length;
	}
	if (done)
		memmove(messages->data, messages->data + done, messages->size -= done);
}

static void read_messages(struct producer *producer)
{
	struct buffer *messages = &producer->messages;
	ssize_t size = read(producer->ours[PRODUCER_MESSAGES],
			    buffer_reserve(messages, MESSAGES_SIZE), MESSAGES_SIZE);

	if (size <= 0)
		return;
	messages->size += size;
	producer->last_message_at = clock_now(CLOCK_MONOTONIC);
	forward_messages(producer, true);
}

static void check_child(struct feed *feed, bool is_stopping)
{
	struct producer *producer = container_of(feed, struct producer, feed);

	if (is_stopping)
		close_end(&producer->ours[PRODUCER_LIFELINE]);
	read_messages(producer);
	forward_messages(producer,
			 clock_now(CLOCK_MONOTONIC) - producer->last_message_at < HOLD_TIME);
}

static bool wait_for_end(struct producer *producer, int64_t timeout)
{
	int64_t deadline = clock_now(CLOCK_MONOTONIC) + timeout;
	int status = 0;

	while (!waitpid(producer->child, &status, WNOHANG)) {
		if (clock_now(CLOCK_MONOTONIC) > deadline)
			return false;
		poll(NULL, 0, STEP_MS);
	}
	producer->child = 0;
	producer->status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
	return true;
}

/* Returns whether the child ended without a signal from us. */
static bool end_child(struct producer *producer, int64_t timeout)
{
	close_end(&producer->ours[PRODUCER_LIFELINE]);
	close_end(&producer->ours[PRODUCER_EVENTS]);
	if (producer->child <= 0 || wait_for_end(producer, timeout))
		return true;
	kill(producer->child, SIGTERM);
	if (!wait_for_end(producer, EXIT_TIMEOUT)) {
		kill(producer->child, SIGKILL);
		waitpid(producer->child, NULL, 0);
	}
	producer->child = producer->status = 0;
	return false;
}

static struct error *error_of_child(struct producer *producer)
{
	enum note_level level;
	AUTO_FREE char *line =
		format_message(producer, producer->messages.data, producer->messages.size, &level);

	producer->messages.size = 0;
	if (!line)
		return error_new("%s: the recorder ended with status %d", producer->feed.path,
				 producer->status);
	return producer->status == STATUS_OF_USAGE ? error_usage("%s", line)
						   : error_new("%s", line);
}

struct error *producer_follow(struct producer *producer)
{
	struct feed *feed = &producer->feed;
	struct live_pipe pipe = { feed->path, producer->ours[PRODUCER_EVENTS], NULL,
				  producer->open };

	producer_close_ends(producer->theirs);
	struct error *error = pipe_follow(feed, &pipe, check_child);
	struct pollfd events = { pipe.descriptor };
	/*
	 * If the child's pipe is still open, we close it, and its exit status then means nothing.
	 */
	bool has_hung_up = poll(&events, 1, error ? 0 : EXIT_TIMEOUT / NS_PER_MS / 10) > 0;
	bool was_stopped = producer->ours[PRODUCER_LIFELINE] < 0;
	bool has_failed = end_child(producer, has_hung_up || !error ? EXIT_TIMEOUT : 0) &&
			  producer->status && !was_stopped && (has_hung_up || !error);

	read_messages(producer);
	if (!has_failed) {
		/* If we cut the child off, its last line only says so, and is dropped. */
		forward_messages(producer, producer->status);
		return error;
	}
	error_free(error);
	return error_of_child(producer);
}

void producer_free(struct producer *producer)
{
	producer_close_ends(producer->theirs);
	end_child(producer, EXIT_TIMEOUT);
	producer_close_ends(producer->ours);
	buffer_free(&producer->messages);
}
