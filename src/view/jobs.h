/*
 * Errands: the slow routes, each run on a thread of its own so that nothing else waits for it.
 *
 * The same request finds its errand again. An errand that nobody asks about is abandoned, and the
 * last few answers are kept.
 */
#pragma once

#include "view/request.h"

struct errands {
	pthread_mutex_t lock;
	pthread_cond_t ended;
	VECTOR(struct errand *) list; /* The last that was asked about comes last. */
};

void errands_init(struct errands *errands);
void errands_free(struct errands *errands);
/* As request_answer(), but after a moment it gives up and sets request.is_pending. */
MUST_CHECK struct error *errands_answer(struct errands *errands, struct request *request,
					route_function *route);
