/* Runs each of many tasks in its own process, so that one may crash or hang without harm. */
#pragma once

#include <stdio.h>

#include "base/file.h"
#include "base/progress.h"

struct workers {
	size_t count, at_once;
	int64_t timeout; /* For each task, in nanoseconds; 0 for none. */
	struct progress *progress;
	/* Runs in the child process, and returns its exit status. */
	int (*work)(void *context, size_t index, FILE *output);
	/* Runs in the parent. @status is as from waitpid(), or WORKER_TIMED_OUT. */
	void (*collect)(void *context, size_t index, int status, const struct file *output);
	void *context;
};

#define WORKER_TIMED_OUT (-1)

/* The caller must have no other threads. */
MUST_CHECK struct error *workers_run(const struct workers *workers);
