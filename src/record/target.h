/* What is recorded: a command that we start, processes that are running, or the whole machine. */
#pragma once

#include <signal.h>

#include "record/host.h"
#include "record/record.h"

struct target {
	const char *program; /* Of the command, or NULL. */
	pid_t child;	     /* Until it has been reaped. */
	int gate;	     /* The child waits on this socket, and tells of a failure there. */
	int status;	     /* As wait() gives it. */
	const char *inbox;   /* For the command's own events, or NULL. Set it first. */
	id_list pids;	     /* Those of -p. */
	id_list descendants; /* That they had at the start, but for Weft's own processes. */
};

/* Forks the command, which waits to be released. It gets the signal mask @mask. */
MUST_CHECK struct error *target_prepare(struct target *target, const struct record_options *options,
					const sigset_t *mask);
MUST_CHECK struct error *target_release(struct target *target);
/* Whether the command, or else every process of -p, has ended. */
bool target_has_ended(struct target *target);
/* Asks a command that still runs to end, and does not wait for it. */
void target_free(struct target *target);

/* "exited with status 1" or "was killed by SIGSEGV", for the caller to free. */
char *describe_status(int status);
/* Whether a signal that means a fault has ended it. */
bool status_is_crash(int status);
