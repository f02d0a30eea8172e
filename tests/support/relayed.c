/*
 * relayed TAG COUNT BURST PAUSE_US [spans]: COUNT ticks, or requests that last through the pause.
 * It moves to the next CPU and pauses after each burst, and exits when its input ends.
 */
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "relayed_events.h"

static void move_on(const cpu_set_t *allowed)
{
	int cpu = sched_getcpu();
	cpu_set_t next;

	do
		cpu = (cpu + 1) % CPU_SETSIZE;
	while (!CPU_ISSET(cpu, allowed));
	CPU_ZERO(&next);
	CPU_SET(cpu, &next);
	sched_setaffinity(0, sizeof(next), &next);
}

int main(int argc, char **argv)
{
	cpu_set_t allowed;

	if (argc < 5 || sched_getaffinity(0, sizeof(allowed), &allowed))
		return 2;
	const char *tag = argv[1];
	long count = strtol(argv[2], NULL, 10), burst = strtol(argv[3], NULL, 10);
	long pause = strtol(argv[4], NULL, 10);

	for (long id = 0; id < count; id++) {
		if (argc > 5)
			lttng_ust_tracepoint(app, request_begin, id, tag);
		else
			lttng_ust_tracepoint(app, tick, id, tag);
		if ((id + 1) % burst == 0) {
			move_on(&allowed);
			nanosleep(&(struct timespec){ pause / 1000000, pause % 1000000 * 1000 },
				  NULL);
		}
		if (argc > 5)
			lttng_ust_tracepoint(app, request_end, id, tag);
	}
	while (getchar() != EOF)
		;
	return 0;
}
