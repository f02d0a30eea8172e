/*
 * The exchange: where feeds leave what they have decoded, for the thread that merges.
 *
 * That thread makes it, and holds its lock at all times but within exchange_wait() and
 * exchange_finish(). Everything here is under that lock.
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "event/feed.h"

enum {
	FEED_CHUNK_SIZE = 32 << 10,
	/* How far a feed may be ahead of a merge that is at work, and of one that waits. */
	USUAL_LEAD = 4 << 20,
	LARGEST_LEAD = 256 << 20,
};

struct trace;

struct feed_stream {
	struct feed_source *source;
	uint32_t index; /* Used again once the stream is over. */
	struct batch *first, *last;
	int64_t promised; /* Nothing that is still to be queued is before this own time. */
	int64_t heard_at; /* On exchange.waited. */
	bool has_ended, is_silent;
	/* What is left of the first batch, once the merge has put it on the timeline's clock. */
	struct event *next, *end;
	int64_t opened_at;
};

struct feed_source {
	struct source *source;
	struct feed_link *link;
	int64_t period;
	int64_t heard_at;		      /* The latest of its streams'. */
	VECTOR(struct feed_stream *) streams; /* By index; NULL where one is over. */

	/* The merge's. */
	struct trace *trace; /* NULL until it is taken up. */
	size_t classes_taken;
	bool is_refused, is_behind, is_named_silent;
	int64_t horizon; /* On the timeline: it has queued all that comes before. */
	int64_t latest;	 /* Of the events that were merged. */
	int64_t merged;	 /* Its own time, up to which the model has had its events. */
	uint64_t late_events;
};

struct feed_part {
	char *path, *name;
};

struct feed_link {
	struct feed *feed;
	struct exchange *exchange;
	pthread_t thread;
	bool is_ready, has_ended;
	size_t queued_size;
	VECTOR(struct feed_part) parts;
	struct error *error;	       /* With which it ended. */
	size_t dropped_notes;	       /* For which exchange.notes had no room. */
	enum note_level dropped_level; /* The gravest of them. */
};

struct thread_news {
	struct feed_source *source;
	int32_t tid;
	int64_t time; /* The source's own. */
};

struct exchange {
	pthread_mutex_t lock;
	pthread_cond_t news, room;
	atomic_uint knocking; /* Feeds that wait for the lock. */
	int stop;	      /* An eventfd, readable once the feeds are to stop. */
	bool is_starved;      /* The merge can do nothing with what is queued. */
	bool is_finishing;
	int64_t waited; /* A clock that runs only while it is starved. */

	VECTOR(struct feed_link *) links;
	VECTOR(struct feed_source *) sources;
	VECTOR(struct thread_news) changed_threads, ended_threads;
	VECTOR(struct note) notes; /* Not yet told. Their messages are the vector's. */
	struct batch *spare;
	size_t spare_count;
};

/* For a feed's thread. */
static inline struct exchange *exchange_lock(struct feed_link *link)
{
	struct exchange *exchange = link->exchange;

	exchange->knocking++;
	pthread_mutex_lock(&exchange->lock);
	exchange->knocking--;
	return exchange;
}

static inline void exchange_unlock(struct exchange *exchange)
{
	pthread_cond_signal(&exchange->news);
	pthread_mutex_unlock(&exchange->lock);
}

/* About what it has touched of its memory. */
static inline size_t batch_cost(const struct batch *batch)
{
	return FEED_CHUNK_SIZE / 2 + 2 * sizeof(struct event) * batch->count;
}

MUST_CHECK struct error *exchange_create(struct exchange **exchange);
/* Takes over @feed, and starts its thread. */
MUST_CHECK struct error *exchange_start(struct exchange *exchange, struct feed *feed);

/* Lets the feeds work until one has news, or for @timeout nanoseconds. */
void exchange_wait(struct exchange *exchange, int64_t timeout);
/* Lets those work that wait for the lock. */
void exchange_yield(struct exchange *exchange);

bool link_has_source(const struct feed_link *link);

/* Takes the stream's first batch off its queue. */
struct batch *exchange_take(struct feed_stream *stream);
void exchange_recycle(struct exchange *exchange, struct batch *batch);
/* Frees the records of a thread that are not newer than its end. */
void exchange_forget_thread(const struct thread_news *end);
void exchange_free_threads(struct source *source);

/* Asks the feeds to stop. Any thread or signal handler may call it. */
void exchange_stop(struct exchange *exchange);
/* Stops them, and waits for their threads. What they still send is dropped. */
void exchange_finish(struct exchange *exchange);
/* With the feeds and their sources. */
void exchange_destroy(struct exchange *exchange);
