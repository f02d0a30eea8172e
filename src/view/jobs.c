#include "view/jobs.h"

#include <malloc.h>

#include "base/clock.h"

enum {
	MAX_RUNNING = 2, /* Each has a model and tables of its own. */
	MAX_KEPT = 16,
	MAX_KEPT_SIZE = 16 << 20,
};

#define PATIENCE (250 * NS_PER_MS)
#define ABANDON_AFTER (2 * NS_PER_SECOND)

struct errand {
	struct errands *errands;
	route_function *route;
	struct request request;
	struct pass_watch watch;
	pthread_t thread;
	_Atomic int64_t deadline;
	_Atomic int64_t reached; /* On the timeline. */
	bool is_abandoned;	 /* Its own thread's, until it is done. */
	bool is_done;
	struct error *error;
};

static bool is_wanted(struct pass_watch *watch, int64_t time)
{
	struct errand *errand = container_of(watch, struct errand, watch);

	if (time != TIME_MIN)
		errand->reached = time;
	errand->is_abandoned |= clock_now(CLOCK_MONOTONIC) > errand->deadline;
	return !errand->is_abandoned;
}

static void *run(void *argument)
{
	struct errand *errand = argument;

	errand->error = request_answer(&errand->request, errand->route);
	/* The next thread may allocate from another arena. */
	malloc_trim(0);
	pthread_mutex_lock(&errand->errands->lock);
	errand->is_done = true;
	pthread_cond_broadcast(&errand->errands->ended);
	pthread_mutex_unlock(&errand->errands->lock);
	return NULL;
}

static void destroy(struct errand *errand)
{
	request_free(&errand->request);
	error_free(errand->error);
	free(errand);
}

static struct errand *take_out(struct errands *errands, size_t place)
{
	struct errand **items = errands->list.items, *errand = items[place];

	memmove(items + place, items + place + 1, (--errands->list.count - place) * sizeof(void *));
	return errand;
}

/* Returns how many are running. */
static size_t tidy(struct errands *errands)
{
	size_t running = 0, kept = 0, size = 0;

	for (size_t i = errands->list.count; i--;) {
		struct errand *errand = errands->list.items[i];

		if (!errand->is_done) {
			running++;
		} else if (errand->is_abandoned || ++kept > MAX_KEPT || size > MAX_KEPT_SIZE) {
			pthread_join(errand->thread, NULL);
			destroy(take_out(errands, i));
		} else {
			size += errand->request.answer.size;
		}
	}
	return running;
}

static bool is_same(const struct errand *errand, const struct request *request,
		    route_function *route)
{
	const struct buffer *a = &errand->request.parameters, *b = &request->parameters;

	return errand->route == route && a->size == b->size &&
	       (!a->size || !memcmp(a->data, b->data, a->size));
}

static struct errand *start(struct errands *errands, const struct request *request,
			    route_function *route)
{
	struct errand *errand = xmalloc(sizeof(*errand));

	*errand = (struct errand){
		.errands = errands,
		.route = route,
		.request = { request->viewer, .watch = &errand->watch },
		.watch = { is_wanted },
		.deadline = TIME_MAX,
		.reached = TIME_MIN,
	};
	buffer_add(&errand->request.parameters, request->parameters.data, request->parameters.size);
	if (!pthread_create(&errand->thread, NULL, run, errand))
		return errand;
	destroy(errand);
	return NULL;
}

/* NULL if it must wait its turn. */
static struct errand *find_or_start(struct errands *errands, const struct request *request,
				    route_function *route)
{
	size_t running = tidy(errands);
	struct errand *errand = NULL;

	for (size_t i = 0; i < errands->list.count && !errand; i++)
		if (is_same(errands->list.items[i], request, route))
			errand = take_out(errands, i);
	if (!errand && running < MAX_RUNNING)
		errand = start(errands, request, route);
	if (errand) {
		errand->deadline = clock_now(CLOCK_MONOTONIC) + PATIENCE + ABANDON_AFTER;
		vector_push(&errands->list, errand);
	}
	return errand;
}

static struct error *copy_error(const struct error *error)
{
	struct error *copy = error_new("%s", error->message);

	copy->kind = error->kind;
	copy->advice = error->advice ? xstrdup(error->advice) : NULL;
	return copy;
}

static double progress_of(const struct errand *errand)
{
	const struct viewer *viewer = errand->request.viewer;
	double done = (double)since_origin(viewer->origin, errand->reached);

	return max(0.0, min(done / ((double)viewer->end + 1), 1.0));
}

struct error *errands_answer(struct errands *errands, struct request *request,
			     route_function *route)
{
	struct timespec deadline = to_timespec(clock_now(CLOCK_MONOTONIC) + PATIENCE);
	struct error *error = NULL;
	struct errand *errand;

	pthread_mutex_lock(&errands->lock);
	for (bool is_late = false;;) {
		errand = find_or_start(errands, request, route);
		if (is_late || (errand && errand->is_done))
			break;
		is_late = pthread_cond_clockwait(&errands->ended, &errands->lock, CLOCK_MONOTONIC,
						 &deadline);
	}
	request->is_pending = !errand || !errand->is_done;
	if (request->is_pending)
		request->progress = errand ? progress_of(errand) : 0;
	else if (errand->error)
		error = copy_error(errand->error);
	else
		buffer_add(&request->answer, errand->request.answer.data,
			   errand->request.answer.size);
	pthread_mutex_unlock(&errands->lock);
	return error;
}

void errands_init(struct errands *errands)
{
	*errands = (struct errands){ PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER };
}

void errands_free(struct errands *errands)
{
	vector_for_each(errand, &errands->list)
		(*errand)->deadline = TIME_MIN;
	vector_for_each(errand, &errands->list) {
		pthread_join((*errand)->thread, NULL);
		destroy(*errand);
	}
	vector_free(&errands->list);
}
