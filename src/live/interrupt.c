#include "live/interrupt.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"

static const int signals[] = { SIGINT, SIGTERM, SIGHUP, SIGPIPE };

/* A signal's handler belongs to the whole process, and has no argument. */
static struct {
	struct feed_queue *queue;
	int64_t first_at;
	char *last_words; /* Or NULL. */
	atomic_bool defers, has_deferred, has_broken_pipe;
	struct sigaction before[ARRAY_SIZE(signals)];
} interrupts;

static void insist(int number)
{
	if (interrupts.defers && !atomic_exchange(&interrupts.has_deferred, true))
		return;
	if (interrupts.last_words)
		write_all(STDERR_FILENO, interrupts.last_words, strlen(interrupts.last_words));
	signal(number, SIG_DFL);
	raise(number);
}

static void on_signal(int number)
{
	int64_t now = clock_now(CLOCK_MONOTONIC);
	int saved_errno = errno;

	if (number == SIGPIPE)
		interrupts.has_broken_pipe = true;
	else if (!interrupts.first_at)
		interrupts.first_at = now;
	else if (now - interrupts.first_at > NS_PER_SECOND) /* timeout(1), for one, sends two. */
		insist(number);
	feed_queue_stop(interrupts.queue);
	errno = saved_errno;
}

static bool is_handled(int number, const struct sigaction *before)
{
	/* The Ctrl-C that ends the watch also ends the tee that reads it. */
	if (number == SIGPIPE)
		return interrupts.last_words;
	/* nohup is obeyed. A script's "weft ... &" can still be told to finish. */
	return number != SIGHUP || before->sa_handler != SIG_IGN;
}

void interrupts_stop(struct feed_queue *queue, const char *parts_folder)
{
	struct sigaction action = { .sa_handler = on_signal, .sa_flags = SA_RESTART };

	interrupts.queue = queue;
	if (parts_folder)
		interrupts.last_words =
			xasprintf("weft: what was watched stays in %s\n", parts_folder);
	sigfillset(&action.sa_mask);
	for (size_t i = 0; i < ARRAY_SIZE(signals); i++) {
		sigaction(signals[i], NULL, &interrupts.before[i]);
		if (is_handled(signals[i], &interrupts.before[i]))
			sigaction(signals[i], &action, NULL);
	}
}

static struct error *check_deferred(const void *context)
{
	return interrupts.has_deferred ? error_new("interrupted") : NULL;
}

struct interruption interrupts_defer(void)
{
	interrupts.defers = true;
	return (struct interruption){ check_deferred };
}

bool interrupts_restore(void)
{
	for (size_t i = 0; interrupts.queue && i < ARRAY_SIZE(signals); i++)
		sigaction(signals[i], &interrupts.before[i], NULL);
	bool has_broken_pipe = interrupts.has_broken_pipe;

	free(interrupts.last_words);
	memset(&interrupts, 0, sizeof(interrupts));
	return has_broken_pipe;
}
