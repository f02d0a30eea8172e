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
	char *exit_message; /* Or NULL. */
	atomic_bool defers, has_deferred, has_broken_pipe;
	struct sigaction before[ARRAY_SIZE(signals)];
} interrupts;

static void exit_on_second_signal(int number)
{
	if (interrupts.defers && !atomic_exchange(&interrupts.has_deferred, true))
		return;
	if (interrupts.exit_message)
		write_all(STDERR_FILENO, interrupts.exit_message, strlen(interrupts.exit_message));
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
		exit_on_second_signal(number);
	feed_queue_stop(interrupts.queue);
	errno = saved_errno;
}

static bool is_handled(int number, const struct sigaction *before)
{
	/* Ctrl-C also ends a tee that reads our output, and the parts must still be saved. */
	if (number == SIGPIPE)
		return interrupts.exit_message;
	/* Under nohup SIGHUP stays ignored. SIGINT is handled even in a background job. */
	return number != SIGHUP || before->sa_handler != SIG_IGN;
}

void interrupts_install(struct feed_queue *queue, const char *parts_folder)
{
	struct sigaction action = { .sa_handler = on_signal, .sa_flags = SA_RESTART };

	interrupts.queue = queue;
	if (parts_folder)
		interrupts.exit_message =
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

	free(interrupts.exit_message);
	memset(&interrupts, 0, sizeof(interrupts));
	return has_broken_pipe;
}
