#include "live/producer.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"

enum {
	MESSAGES_SIZE = 1 << 20,
	LONGEST_LINE = 4096,
	STEP_MS = 5,
	STATUS_OF_USAGE = 2,
};

/* A line is held for this long, since it may be the cause of a failure. */
#define HOLD_TIME (300 * NS_PER_MS)
/* For the child to end when asked, and again after SIGTERM. Closing tracepoints is slow. */
#define PATIENCE (3 * NS_PER_SECOND)

#define OWN_PREFIX "weft: "
#define WARNING_PREFIX "warning: "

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

static bool take_prefix(const char **text, size_t *length, const char *prefix)
{
	size_t size = strlen(prefix);

	if (*length < size || memcmp(*text, prefix, size) != 0)
		return false;
	*text += size;
	*length -= size;
	return true;
}

/* To be freed. NULL for an empty line. */
static char *word_line(const struct producer *producer, const char *text, size_t length,
		       enum note_level *level)
{
	while (length && (text[length - 1] == '\n' || text[length - 1] == '\r'))
		length--;
	*level = take_prefix(&text, &length, OWN_PREFIX) &&
				 take_prefix(&text, &length, WARNING_PREFIX)
			 ? NOTE_WARNING
			 : NOTE_INFO;
	return length ? xasprintf("%s%s%.*s", producer->speaker ?: "",
				  producer->speaker ? ": " : "", (int)length, text)
		      : NULL;
}

static void pass_on(struct producer *producer, bool keeps_last)
{
	struct buffer *said = &producer->said;
	size_t done = 0;

	while (done < said->size) {
		size_t length = min(said->size - done, (size_t)LONGEST_LINE);
		const char *text = said->data + done, *end = memchr(text, '\n', length);
		enum note_level level;

		length = end ? (size_t)(end + 1 - text) : length;
		if (keeps_last && done + length == said->size)
			break;
		AUTO_FREE char *line = word_line(producer, text, length, &level);

		if (line)
			feed_note(&producer->feed, level, "%s", line);
		done += length;
	}
	if (done)
		memmove(said->data, said->data + done, said->size -= done);
}

static void listen_to(struct producer *producer)
{
	struct buffer *said = &producer->said;
	ssize_t size = read(producer->ours[PRODUCER_MESSAGES], buffer_reserve(said, MESSAGES_SIZE),
			    MESSAGES_SIZE);

	if (size <= 0)
		return;
	said->size += size;
	producer->said_at = clock_now(CLOCK_MONOTONIC);
	pass_on(producer, true);
}

static void tend(struct feed *feed, bool is_stopping)
{
	struct producer *producer = container_of(feed, struct producer, feed);

	if (is_stopping)
		close_end(&producer->ours[PRODUCER_LIFELINE]);
	listen_to(producer);
	pass_on(producer, clock_now(CLOCK_MONOTONIC) - producer->said_at < HOLD_TIME);
}

static bool wait_for_end(struct producer *producer, int64_t patience)
{
	int64_t deadline = clock_now(CLOCK_MONOTONIC) + patience;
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

/* Returns whether it went of its own accord. */
static bool end_child(struct producer *producer, int64_t patience)
{
	close_end(&producer->ours[PRODUCER_LIFELINE]);
	close_end(&producer->ours[PRODUCER_EVENTS]);
	if (producer->child <= 0 || wait_for_end(producer, patience))
		return true;
	kill(producer->child, SIGTERM);
	if (!wait_for_end(producer, PATIENCE)) {
		kill(producer->child, SIGKILL);
		waitpid(producer->child, NULL, 0);
	}
	producer->child = producer->status = 0;
	return false;
}

static struct error *last_words(struct producer *producer)
{
	enum note_level level;
	AUTO_FREE char *line =
		word_line(producer, producer->said.data, producer->said.size, &level);

	producer->said.size = 0;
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
	struct error *error = pipe_follow(feed, &pipe, tend);
	struct pollfd events = { pipe.descriptor };
	/* If it has not hung up, then we do, and that is no failure of its own. */
	bool has_hung_up = poll(&events, 1, error ? 0 : PATIENCE / NS_PER_MS / 10) > 0;
	bool was_stopped = producer->ours[PRODUCER_LIFELINE] < 0;
	bool has_failed = end_child(producer, has_hung_up || !error ? PATIENCE : 0) &&
			  producer->status && !was_stopped && (has_hung_up || !error);

	listen_to(producer);
	if (!has_failed) {
		/* The last line of one that we cut off only says so. */
		pass_on(producer, producer->status);
		return error;
	}
	error_free(error);
	return last_words(producer);
}

void producer_free(struct producer *producer)
{
	producer_close_ends(producer->theirs);
	end_child(producer, PATIENCE);
	producer_close_ends(producer->ours);
	buffer_free(&producer->said);
}
