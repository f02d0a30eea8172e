/* The feeds' side of the exchange. */
#include <poll.h>

#include "base/clock.h"
#include "event/exchange.h"

enum {
	/* A wrecked input could otherwise complain faster than anyone is told. */
	MAX_UNTOLD_NOTES = 1000,
	RETRY_MS = 10,
};

void feed_lock(struct feed *feed)
{
	exchange_lock(feed->link);
}

void feed_unlock(struct feed *feed)
{
	exchange_unlock(feed->link->exchange);
}

void feed_add_source(struct feed *feed, struct source *source, int64_t period)
{
	struct feed_source *added = xmalloc(sizeof(*added));
	struct exchange *exchange = exchange_lock(feed->link);

	*added = (struct feed_source){ source,
				       feed->link,
				       period,
				       .horizon = TIME_MIN,
				       .latest = TIME_MIN,
				       .merged = TIME_MIN };
	source->live = added;
	vector_push(&exchange->sources, added);
	exchange_unlock(exchange);
}

void feed_set_ready(struct feed *feed)
{
	struct exchange *exchange = exchange_lock(feed->link);

	feed->link->is_ready = true;
	exchange_unlock(exchange);
}

const char *feed_add_part(struct feed *feed, const char *name)
{
	struct exchange *exchange = exchange_lock(feed->link);
	char *path = xasprintf("%s.%zu", feed->save_path, feed->link->parts.count + 1);

	vector_push(&feed->link->parts, (struct feed_part){ path, xstrdup(name) });
	exchange_unlock(exchange);
	return path;
}

struct feed_stream *feed_add_stream(struct feed *feed, struct source *source, bool is_userspace)
{
	struct feed_stream *stream = xmalloc(sizeof(*stream));
	struct exchange *exchange = exchange_lock(feed->link);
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
	exchange_unlock(exchange);
	return stream;
}

struct batch *feed_take_batch(struct feed_stream *stream)
{
	struct exchange *exchange = exchange_lock(stream->source->link);
	struct batch *batch = exchange->spare;

	if (batch) {
		exchange->spare = batch->next;
		exchange->spare_count--;
	}
	exchange_unlock(exchange);
	batch = batch ?: batch_create(FEED_CHUNK_SIZE);
	batch_reset(batch);
	batch->stream = stream->index;
	batch->next = NULL;
	return batch;
}

/* A source that was cut off comes back a stream at a time, so all are waited for again. */
static void hear(struct exchange *exchange, struct feed_stream *stream, int64_t promised)
{
	stream->promised = max(stream->promised, promised);
	stream->heard_at = stream->source->heard_at = exchange->waited;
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

void feed_put_batch(struct feed_stream *stream, struct batch *batch)
{
	struct feed_link *link = stream->source->link;
	int64_t promised = batch->watermark;

	for (uint32_t i = 0; i < batch->count; i++)
		promised = max(promised, batch->events[i].time);
	struct exchange *exchange = exchange_lock(link);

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
	exchange_unlock(exchange);
}

bool feed_wants_batch(struct feed_stream *stream)
{
	struct feed_link *link = stream->source->link;
	struct exchange *exchange = exchange_lock(link);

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

void feed_advance(struct feed_stream *stream, int64_t time)
{
	struct exchange *exchange = exchange_lock(stream->source->link);

	hear(exchange, stream, time);
	exchange_unlock(exchange);
}

void feed_end_stream(struct feed_stream *stream)
{
	struct exchange *exchange = exchange_lock(stream->source->link);

	stream->has_ended = true;
	exchange->is_starved = false;
	exchange_unlock(exchange);
}

void feed_tell(struct feed *feed, enum note_level level, const char *format, ...)
{
	struct buffer message = { 0 };
	va_list arguments;

	va_start(arguments, format);
	buffer_vprintf(&message, format, arguments);
	va_end(arguments);
	struct exchange *exchange = exchange_lock(feed->link);

	if (exchange->notes.count < MAX_UNTOLD_NOTES) {
		vector_push(&exchange->notes, (struct note){ level, buffer_text(&message) });
	} else {
		feed->link->dropped_notes++;
		feed->link->dropped_level = max(feed->link->dropped_level, level);
		buffer_free(&message);
	}
	exchange_unlock(exchange);
}

enum feed_wake feed_wait(struct feed *feed, int descriptor, short events, int64_t timeout)
{
	struct pollfd awaited[] = { { feed->link->exchange->stop, POLLIN },
				    { descriptor, events } };
	struct timespec limit = to_timespec(timeout);

	/* Signals are blocked on a feed's thread, so only a passing lack of memory can fail it. */
	while (ppoll(awaited, ARRAY_SIZE(awaited), timeout < 0 ? NULL : &limit, NULL) < 0)
		poll(NULL, 0, RETRY_MS);
	return awaited[0].revents ? FEED_STOPPED : awaited[1].revents ? FEED_READY : FEED_TIMED_OUT;
}
