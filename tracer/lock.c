/* The tracer's state, and the lock that guards it. */
#include <errno.h>

#include "internal.h"

struct tracer weft_tracer = { .generation = 1, .lock = PTHREAD_MUTEX_INITIALIZER };

void weft_lock(struct caller_state *saved)
{
	sigset_t all;

	saved->error_number = errno;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &saved->mask);
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &saved->cancel_state);
	pthread_mutex_lock(&weft_tracer.lock);
}

void weft_unlock(const struct caller_state *saved)
{
	pthread_mutex_unlock(&weft_tracer.lock);
	pthread_setcancelstate(saved->cancel_state, NULL);
	pthread_sigmask(SIG_SETMASK, &saved->mask, NULL);
	errno = saved->error_number;
}
