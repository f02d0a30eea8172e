#include "base/workers.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"

struct worker {
	pid_t pid; /* 0 if it is free. */
	size_t index;
	int64_t deadline;
	struct file *output;
};

static struct error *start(const struct workers *workers, struct worker *worker, size_t index)
{
	pid_t parent = getpid();

	*worker = (struct worker){ .index = index, .deadline = INT64_MAX };
	if (workers->timeout)
		worker->deadline = add_saturating(clock_now(CLOCK_MONOTONIC), workers->timeout);
	TRY(file_create_temporary("its result", &worker->output));
	pid_t pid = fork();

	if (pid < 0)
		return error_errno("cannot start a process");
	if (!pid) {
		FILE *output = fdopen(worker->output->descriptor, "w");

		prctl(PR_SET_PDEATHSIG, SIGKILL);
		_exit(output && getppid() == parent ? workers->work(workers->context, index, output)
						    : EXIT_FAILURE);
	}
	worker->pid = pid;
	return NULL;
}

static void release(struct worker *worker)
{
	file_close(worker->output);
	*worker = (struct worker){ 0 };
}

static bool try_to_collect(const struct workers *workers, struct worker *worker)
{
	int status;

	if (waitpid(worker->pid, &status, WNOHANG) != worker->pid) {
		if (clock_now(CLOCK_MONOTONIC) < worker->deadline)
			return false;
		/* Do not wait for it: a process that is stuck in a dead file system cannot exit. */
		kill(worker->pid, SIGKILL);
		status = WORKER_TIMED_OUT;
	}
	worker->output->size = max(lseek(worker->output->descriptor, 0, SEEK_END), 0);
	workers->collect(workers->context, worker->index, status, worker->output);
	release(worker);
	return true;
}

static struct error *run_all(const struct workers *workers, struct worker *all,
			     const sigset_t *child_ended)
{
	static const struct timespec tick = { .tv_nsec = 50 * NS_PER_MS };

	for (size_t started = 0, done = 0; done < workers->count;) {
		size_t before = done;

		for (struct worker *worker = all; worker < all + workers->at_once; worker++) {
			done += worker->pid && try_to_collect(workers, worker);
			if (!worker->pid && started < workers->count)
				TRY(start(workers, worker, started++));
		}
		if (progress_is_due(workers->progress))
			progress_show(workers->progress, "reading",
				      (double)done / (double)workers->count);
		if (done == before)
			sigtimedwait(child_ended, NULL, &tick);
	}
	return NULL;
}

struct error *workers_run(const struct workers *workers)
{
	AUTO_FREE struct worker *all = xcalloc(workers->at_once, sizeof(*all));
	sigset_t child_ended, before;

	/* If it were inherited as ignored, there would be no status to collect. */
	signal(SIGCHLD, SIG_DFL);
	sigemptyset(&child_ended);
	sigaddset(&child_ended, SIGCHLD);
	sigprocmask(SIG_BLOCK, &child_ended, &before);
	struct error *error = run_all(workers, all, &child_ended);

	for (size_t i = 0; i < workers->at_once; i++) {
		if (all[i].pid)
			kill(all[i].pid, SIGKILL);
		release(&all[i]);
	}
	sigprocmask(SIG_SETMASK, &before, NULL);
	return error;
}
