/* Work on each of many things, in processes of its own, which may crash or hang. */
#pragma once

#include <stdio.h>

#include "base/file.h"
#include "base/progress.h"

struct workers {
	size_t count, at_once;
	int64_t timeout; /* Of each; 0 for none. */
	struct progress *progress;
	/* In the new process, which ends with the status that this returns. */
	int (*work)(void *context, size_t index, FILE *output);
	/* Back in the caller's. @status is as from waitpid(), or WORKER_TIMED_OUT. */
	void (*collect)(void *context, size_t index, int status, const struct file *output);
	void *context;
};

#define WORKER_TIMED_OUT (-1)

/* The caller must have no other threads. */
MUST_CHECK struct error *workers_run(const struct workers *workers);
