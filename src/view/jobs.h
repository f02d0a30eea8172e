/*
 * Jobs: the slow routes, each run on a thread of its own so that nothing else waits for it.
 *
 * The same request finds its job again. A job that nobody asks about is abandoned, and the
 * last few answers are kept.
 */
#pragma once

#include "view/request.h"

struct route_jobs {
	pthread_mutex_t lock;
	pthread_cond_t ended;
	VECTOR(struct route_job *) list; /* The most recently requested comes last. */
};

#define NO_JOBS ((struct route_jobs){ PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER })

void jobs_free(struct route_jobs *jobs);
/* As request_answer(), but after a moment it gives up and sets request.is_pending. */
MUST_CHECK struct error *jobs_answer(struct route_jobs *jobs, struct request *request,
				     route_function *route);
