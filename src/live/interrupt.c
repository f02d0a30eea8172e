#include "live/interrupt.h"

#include <errno.h>
#include <signal.h>

#include "base/clock.h"

static const int signals[] = { SIGINT, SIGTERM, SIGHUP };

/* A signal's handler belongs to the whole process, and has no argument. */
static struct {
	struct exchange *exchange;
	int64_t first_at;
	struct sigaction before[ARRAY_SIZE(signals)];
} interrupts;

static void on_signal(int number)
{
	int64_t now = clock_now(CLOCK_MONOTONIC);
	int saved_errno = errno;

	/* timeout(1), for one, sends its signal twice. */
	if (interrupts.first_at && now - interrupts.first_at > NS_PER_SECOND) {
		signal(number, SIG_DFL);
		raise(number);
	}
	interrupts.first_at = interrupts.first_at ?: now;
	exchange_stop(interrupts.exchange);
	errno = saved_errno;
}

void interrupts_stop(struct exchange *exchange)
{
	struct sigaction action = { .sa_handler = on_signal, .sa_flags = SA_RESTART };

	interrupts.exchange = exchange;
	sigfillset(&action.sa_mask);
	for (size_t i = 0; i < ARRAY_SIZE(signals); i++) {
		sigaction(signals[i], NULL, &interrupts.before[i]);
		/* nohup is obeyed. A script's "weft ... &" can still be told to finish. */
		if (signals[i] != SIGHUP || interrupts.before[i].sa_handler != SIG_IGN)
			sigaction(signals[i], &action, NULL);
	}
}

void interrupts_restore(void)
{
	for (size_t i = 0; interrupts.exchange && i < ARRAY_SIZE(signals); i++)
		sigaction(signals[i], &interrupts.before[i], NULL);
	interrupts.exchange = NULL;
	interrupts.first_at = 0;
}
