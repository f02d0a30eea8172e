/*
 * tracer-emit N [THREADS]: emits N events workload:request, shared among the threads, and prints
 * what each cost its thread. With -DWITH_UST the same loop uses LTTng-UST.
 */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#ifdef WITH_UST
#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "workload-tp.h"
#define EMIT lttng_ust_tracepoint
#else
#include <weft/tracer.h>
WEFT_EVENT(workload, request, WEFT_U64(seq), WEFT_I32(worker), WEFT_U32(size), WEFT_STRING(op));
#define EMIT weft_emit
#endif

#define MAX_THREADS 64

struct worker {
	pthread_t thread;
	int number;
	uint64_t count;
	double wall_ns, cpu_ns;
};

static double now_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static void *work(void *argument)
{
	static const char *const ops[] = { "get", "put", "delete", "list-objects" };
	struct worker *worker = argument;
	double wall = now_ns(CLOCK_MONOTONIC), cpu = now_ns(CLOCK_THREAD_CPUTIME_ID);
	int number = worker->number;

	for (uint64_t seq = 0, count = worker->count; seq < count; seq++)
		EMIT(workload, request, seq, number, (uint32_t)(seq * 2654435761U) >> 16,
		     ops[seq & 3]);
	worker->wall_ns = now_ns(CLOCK_MONOTONIC) - wall;
	worker->cpu_ns = now_ns(CLOCK_THREAD_CPUTIME_ID) - cpu;
	return NULL;
}

int main(int argc, char **argv)
{
	uint64_t count = argc > 1 ? strtoull(argv[1], NULL, 10) : 0;
	long threads = argc > 2 ? strtol(argv[2], NULL, 10) : 1;
	struct worker workers[MAX_THREADS];
	double wall = 0, cpu = 0;

	if (argc < 2 || threads < 1 || threads > MAX_THREADS) {
		fprintf(stderr, "usage: tracer-emit N [THREADS]\n");
		return 2;
	}
	for (int i = 0; i < threads; i++) {
		workers[i] = (struct worker){ .number = i, .count = (count + i) / threads };
		if (i && pthread_create(&workers[i].thread, NULL, work, &workers[i]))
			return 1;
	}
	work(&workers[0]);
	for (int i = 0; i < threads; i++) {
		if (i)
			pthread_join(workers[i].thread, NULL);
		wall += workers[i].wall_ns;
		cpu += workers[i].cpu_ns;
	}
	printf("%.2f ns an event; %.2f ns of CPU time\n", wall / (double)(count ?: 1),
	       cpu / (double)(count ?: 1));
	return 0;
}
