/* The merging thread's side of the exchange. */
#include "event/exchange.h"

#include <errno.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"

enum {
	MAX_SPARE_BATCHES = 32
};

struct error *exchange_create(struct exchange **created)
{
	int stop = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

	if (stop < 0)
		return error_errno("cannot make an eventfd");
	*created = xmalloc(sizeof(**created));
	**created = (struct exchange){ PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER,
				       PTHREAD_COND_INITIALIZER, .stop = stop };
	pthread_mutex_lock(&(*created)->lock);
	return NULL;
}

static void *run_feed(void *context)
{
	struct feed_link *link = context;
	struct error *error = link->feed->run(link->feed);
	struct exchange *exchange = exchange_lock(link);

	link->error = error;
	link->is_ready = link->has_ended = true;
	exchange_unlock(exchange);
	return NULL;
}

struct error *exchange_start(struct exchange *exchange, struct feed *feed)
{
	struct feed_link *link = feed->link = xmalloc(sizeof(*link));
	sigset_t all, before;

	*link = (struct feed_link){ feed, exchange };
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	errno = pthread_create(&link->thread, NULL, run_feed, link);
	struct error *error = errno ? error_errno("%s: cannot start a thread", feed->path) : NULL;

	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (error) {
		feed->destroy(feed);
		free(link);
		return error;
	}
	vector_push(&exchange->links, link);
	return NULL;
}

void exchange_wait(struct exchange *exchange, int64_t timeout)
{
	int64_t begin = clock_now(CLOCK_MONOTONIC);
	struct timespec deadline = to_timespec(begin + timeout);

	exchange->is_starved = true;
	pthread_cond_broadcast(&exchange->room);
	pthread_cond_clockwait(&exchange->news, &exchange->lock, CLOCK_MONOTONIC, &deadline);
	/* If this process was suspended, that was not the feeds' silence. */
	exchange->waited += min(clock_now(CLOCK_MONOTONIC) - begin, timeout);
}

void exchange_yield(struct exchange *exchange)
{
	exchange->is_starved = false;
	if (exchange->knocking)
		pthread_cond_wait(&exchange->news, &exchange->lock);
}

bool link_has_source(const struct feed_link *link)
{
	vector_for_each(source, &link->exchange->sources)
		if ((*source)->link == link)
			return true;
	return false;
}

struct batch *exchange_take(struct feed_stream *stream)
{
	struct feed_link *link = stream->source->link;
	struct batch *batch = stream->first;

	stream->first = batch->next;
	stream->next = stream->end = NULL;
	link->queued_size -= batch_cost(batch);
	if (link->queued_size < USUAL_LEAD / 2)
		pthread_cond_broadcast(&link->exchange->room);
	return batch;
}

void exchange_recycle(struct exchange *exchange, struct batch *batch)
{
	if (exchange->spare_count == MAX_SPARE_BATCHES) {
		batch_destroy(batch);
		return;
	}
	batch->next = exchange->spare;
	exchange->spare = batch;
	exchange->spare_count++;
}

void exchange_stop(struct exchange *exchange)
{
	eventfd_write(exchange->stop, 1);
}

void exchange_finish(struct exchange *exchange)
{
	if (exchange->is_finishing)
		return;
	exchange->is_finishing = true;
	exchange_stop(exchange);
	pthread_cond_broadcast(&exchange->room);
	pthread_mutex_unlock(&exchange->lock);
	vector_for_each(link, &exchange->links)
		pthread_join((*link)->thread, NULL);
	pthread_mutex_lock(&exchange->lock);
}

static void destroy_source(struct feed_source *source)
{
	vector_for_each(stream, &source->streams) {
		while (*stream && (*stream)->first)
			batch_destroy(exchange_take(*stream));
		free(*stream);
	}
	vector_free(&source->streams);
	exchange_free_threads(source->source);
	source_destroy(source->source);
	free(source);
}

void exchange_destroy(struct exchange *exchange)
{
	if (!exchange)
		return;
	exchange_finish(exchange);
	vector_for_each(source, &exchange->sources)
		destroy_source(*source);
	vector_for_each(link, &exchange->links) {
		error_free((*link)->error);
		(*link)->feed->destroy((*link)->feed);
		vector_for_each(part, &(*link)->parts) {
			free(part->path);
			free(part->name);
		}
		vector_free(&(*link)->parts);
		free(*link);
	}
	vector_for_each(note, &exchange->notes)
		free((char *)note->message);
	while (exchange->spare) {
		struct batch *batch = exchange->spare;

		exchange->spare = batch->next;
		batch_destroy(batch);
	}
	vector_free(&exchange->sources);
	vector_free(&exchange->links);
	vector_free(&exchange->notes);
	vector_free(&exchange->changed_threads);
	vector_free(&exchange->ended_threads);
	pthread_mutex_unlock(&exchange->lock);
	close(exchange->stop);
	free(exchange);
}
