/* Both sides of the exchange. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "event/exchange.h"

enum {
	CHUNK_SIZE = 32 << 10,
	MAX_SPARE_BATCHES = 32,
	/* How far a feed may be ahead of a merge that is at work, and of one that waits. */
	USUAL_LEAD = 4 << 20,
	LARGEST_LEAD = 256 << 20,
	/* A wrecked input could otherwise complain faster than anyone is told. */
	MAX_UNTOLD_NOTES = 100,
};

static struct exchange *lock(struct feed_link *link)
{
	struct exchange *exchange = link->exchange;

	exchange->knocking++;
	pthread_mutex_lock(&exchange->lock);
	exchange->knocking--;
	return exchange;
}

static void unlock(struct exchange *exchange)
{
	pthread_cond_signal(&exchange->news);
	pthread_mutex_unlock(&exchange->lock);
}

void feed_lock(struct feed *feed)
{
	lock(feed->link);
}

void feed_unlock(struct feed *feed)
{
	unlock(feed->link->exchange);
}

void feed_add_source(struct feed *feed, struct source *source, int64_t period)
{
	struct feed_source *added = xmalloc(sizeof(*added));
	struct exchange *exchange = lock(feed->link);

	*added = (struct feed_source){ source,
				       feed->link,
				       period,
				       .horizon = TIME_MIN,
				       .latest = TIME_MIN,
				       .merged = TIME_MIN };
	source->live = added;
	vector_push(&exchange->sources, added);
	unlock(exchange);
}

void feed_set_ready(struct feed *feed)
{
	struct exchange *exchange = lock(feed->link);

	feed->link->is_ready = true;
	unlock(exchange);
}

struct feed_stream *feed_add_stream(struct feed *feed, struct source *source, bool is_userspace)
{
	struct feed_stream *stream = xmalloc(sizeof(*stream));
	struct exchange *exchange = lock(feed->link);
	struct feed_source *owner = source->live;
	uint32_t index = 0;

	while (index < owner->streams.count && owner->streams.items[index])
		index++;
	if (index == owner->streams.count)
		vector_add(&owner->streams);
	while (source->userspace_streams.count <= index)
		vector_add(&source->userspace_streams);
	source->userspace_streams.items[index] = is_userspace;
	*stream = (struct feed_stream){ owner, index, .promised = TIME_MIN,
					.heard_at = exchange->waited };
	owner->streams.items[index] = stream;
	unlock(exchange);
	return stream;
}

struct batch *feed_take_batch(struct feed_stream *stream)
{
	struct exchange *exchange = lock(stream->source->link);
	struct batch *batch = exchange->spare;

	if (batch) {
		exchange->spare = batch->next;
		exchange->spare_count--;
	}
	unlock(exchange);
	batch = batch ?: batch_create(CHUNK_SIZE);
	batch_reset(batch);
	batch->stream = stream->index;
	batch->next = NULL;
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

/* A source that was cut off comes back a stream at a time, so all are waited for again. */
static void hear(struct exchange *exchange, struct feed_stream *stream, int64_t promised)
{
	stream->promised = max(stream->promised, promised);
	stream->heard_at = exchange->waited;
	exchange->is_starved = false; /* Until it has looked again. */
	if (!stream->is_silent)
		return;
	vector_for_each(sibling, &stream->source->streams) {
		if (*sibling) {
			(*sibling)->is_silent = false;
			(*sibling)->heard_at = exchange->waited;
		}
	}
}

/* About what it has touched of its memory. */
static size_t batch_cost(const struct batch *batch)
{
	return CHUNK_SIZE / 2 + 2 * sizeof(struct event) * batch->count;
}

void feed_put_batch(struct feed_stream *stream, struct batch *batch)
{
	struct feed_link *link = stream->source->link;
	int64_t promised = batch->watermark;

	for (uint32_t i = 0; i < batch->count; i++)
		promised = max(promised, batch->events[i].time);
	struct exchange *exchange = lock(link);

	hear(exchange, stream, promised);
	if (!batch->count || exchange->is_finishing) {
		exchange_recycle(exchange, batch);
	} else {
		*(stream->first ? &stream->last->next : &stream->first) = batch;
		stream->last = batch;
		link->queued_size += batch_cost(batch);
		/* On a busy machine, the merge may be long in waking to say so itself. */
		exchange->is_starved = false;
	}
	pthread_cond_signal(&exchange->news);
	while (!exchange->is_finishing &&
	       link->queued_size > (exchange->is_starved ? LARGEST_LEAD : USUAL_LEAD))
		pthread_cond_wait(&exchange->room, &exchange->lock);
	unlock(exchange);
}

bool feed_wants_batch(struct feed_stream *stream)
{
	struct feed_link *link = stream->source->link;
	struct exchange *exchange = lock(link);

	/* A merge that has yielded must go on, but one that is starved has no news. */
	if (!exchange->is_starved)
		pthread_cond_signal(&exchange->news);
	while (stream->first && link->queued_size > USUAL_LEAD && !exchange->is_starved &&
	       !exchange->is_finishing)
		pthread_cond_wait(&exchange->room, &exchange->lock);
	bool is_wanted = !stream->first || link->queued_size <= USUAL_LEAD;

	pthread_mutex_unlock(&exchange->lock);
	return is_wanted;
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

void feed_advance(struct feed_stream *stream, int64_t time)
{
	struct exchange *exchange = lock(stream->source->link);

	hear(exchange, stream, time);
	unlock(exchange);
}

void feed_end_stream(struct feed_stream *stream)
{
	struct exchange *exchange = lock(stream->source->link);

	stream->has_ended = true;
	exchange->is_starved = false;
	unlock(exchange);
}

static const char *copy_text(char **room, const char *text)
{
	char *copy = *room;

	if (!text)
		return NULL;
	*room = stpcpy(copy, text) + 1;
	return copy;
}

static struct thread_record *copy_record(const struct thread_record *record)
{
	struct thread_record *copy =
		xmalloc(sizeof(*copy) + strlen(record->name ?: "") + strlen(record->cgroup ?: "") +
			strlen(record->guest ?: "") + 3);
	char *room = (char *)(copy + 1);

	*copy = *record;
	copy->name = copy_text(&room, record->name);
	copy->cgroup = copy_text(&room, record->cgroup);
	copy->guest = copy_text(&room, record->guest);
	copy->older = NULL;
	copy->is_allocated = true;
	return copy;
}

static void free_records(const struct thread_record *record)
{
	while (record && record->is_allocated) {
		const struct thread_record *older = record->older;

		free((void *)record);
		record = older;
	}
}

/* A thread that keeps changing its name needs only those that the merge has yet to come to. */
static void drop_old_records(struct thread_record *record, int64_t merged)
{
	while (record && record->since > merged)
		record = (struct thread_record *)record->older;
	if (!record)
		return;
	free_records(record->older);
	record->older = NULL;
}

void feed_set_thread(struct feed *feed, struct source *source, const struct thread_record *record)
{
	struct thread_record *copy = copy_record(record);
	struct exchange *exchange = lock(feed->link);
	struct thread_record *newest = map_get(&source->threads, (uint32_t)copy->tid);

	copy->since = newest ? max(copy->since, newest->since) : copy->since;
	copy->older = newest;
	drop_old_records(copy, source->live->merged);
	map_put(&source->threads, (uint32_t)copy->tid, copy);
	vector_push(&exchange->changed_threads, (struct thread_news){ source->live, copy->tid });
	unlock(exchange);
}

void feed_end_thread(struct feed *feed, struct source *source, int32_t tid, int64_t time)
{
	struct exchange *exchange = lock(feed->link);

	vector_push(&exchange->ended_threads, (struct thread_news){ source->live, tid, time });
	unlock(exchange);
}

void exchange_forget_thread(const struct thread_news *end)
{
	struct map *threads = &end->source->source->threads;
	struct thread_record *record = map_get(threads, (uint32_t)end->tid);

	if (record && record->since <= end->time) {
		map_remove(threads, (uint32_t)end->tid);
		free_records(record);
	} else {
		drop_old_records(record, end->time);
	}
}

void feed_tell(struct feed *feed, enum note_level level, const char *format, ...)
{
	struct buffer message = { 0 };
	va_list arguments;

	va_start(arguments, format);
	buffer_vprintf(&message, format, arguments);
	va_end(arguments);
	struct exchange *exchange = lock(feed->link);

	if (exchange->notes.count < MAX_UNTOLD_NOTES) {
		vector_push(&exchange->notes, (struct note){ level, buffer_text(&message) });
	} else {
		vector_last(&exchange->notes)->level =
			max(vector_last(&exchange->notes)->level, level);
		buffer_free(&message);
	}
	unlock(exchange);
}

enum feed_wake feed_wait(struct feed *feed, int descriptor, short events, int64_t timeout)
{
	struct pollfd awaited[] = { { feed->link->exchange->stop, POLLIN },
				    { descriptor, events } };
	struct timespec limit = to_timespec(timeout);

	/* Signals are blocked on a feed's thread. */
	ppoll(awaited, ARRAY_SIZE(awaited), timeout < 0 ? NULL : &limit, NULL);
	return awaited[0].revents ? FEED_STOPPED : awaited[1].revents ? FEED_READY : FEED_TIMED_OUT;
}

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
	struct exchange *exchange = lock(link);

	link->error = error;
	link->is_ready = link->has_ended = true;
	unlock(exchange);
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
	map_for_each(entry, &source->source->threads)
		free_records(entry->value);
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
