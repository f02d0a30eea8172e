/*
 * The queue in which feeds leave decoded batches, notes and thread updates for the merging thread.
 *
 * The merging thread creates it, and holds its lock except while it waits or yields. The lock
 * guards everything in this file.
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "event/feed.h"

enum {
	FEED_CHUNK_SIZE = 32 << 10,
	/* The bytes that a feed may queue while the merge is busy, and while it is starved. */
	USUAL_BACKLOG = 4 << 20,
	LARGEST_BACKLOG = 256 << 20,
};

struct trace;

struct feed_stream {
	struct feed_source *source;
	uint32_t index; /* Reused after the stream has ended. */
	struct batch *first, *last;
	int64_t watermark; /* No later batch has an event before this time of the source's own. */
	int64_t active_at; /* When it last sent anything, on the clock feed_queue.waited. */
	bool has_ended, is_silent;
	/* The unmerged events of the first batch, once its times are on the timeline's clock. */
	struct event *next, *end;
	int64_t opened_at;
};

struct feed_source {
	struct source *source;
	struct feed_link *link;
	int64_t period;
	int64_t active_at;		      /* The latest active_at of its streams. */
	VECTOR(struct feed_stream *) streams; /* By index; NULL where one is over. */

	/* Only the merging thread uses the rest. */
	struct trace *trace; /* NULL until the timeline has adopted the source. */
	size_t classes_taken;
	bool is_refused, is_behind, was_reported_silent;
	int64_t horizon; /* All its events before this time on the timeline have been queued. */
	int64_t latest;	 /* The time of its latest merged event. */
	int64_t merged;	 /* Its own time, up to which the model has had its events. */
	uint64_t late_events;
};

struct feed_part {
	char *path, *name;
};

struct feed_link {
	struct feed *feed;
	struct feed_queue *queue;
	pthread_t thread;
	bool is_ready, has_ended;
	size_t queued_size;
	VECTOR(struct feed_part) parts;
	struct error *error;	       /* Why the feed failed, or NULL. */
	size_t dropped_notes;	       /* How many notes did not fit in the queue. */
	enum note_level dropped_level; /* The highest level among them. */
};

struct thread_update {
	struct feed_source *source;
	int32_t tid;
	int64_t time; /* The source's own. */
};

struct feed_queue {
	pthread_mutex_t lock;
	pthread_cond_t news, room;
	atomic_uint lock_waiters; /* Feeds that wait for the lock. */
	int stop;		  /* An eventfd, readable once the feeds are to stop. */
	bool is_starved;	  /* The merge needs more input before it can go on. */
	bool is_finishing;
	int64_t waited; /* The total time that the merge has spent starved. */

	VECTOR(struct feed_link *) links;
	VECTOR(struct feed_source *) sources;
	VECTOR(struct thread_update) changed_threads, ended_threads;
	VECTOR(struct note) notes; /* Not yet shown. The vector owns the messages. */
	struct batch *spare;
	size_t spare_count;
};

/* For a feed's thread. */
static inline struct feed_queue *feed_queue_lock(struct feed_link *link)
{
	struct feed_queue *queue = link->queue;

	queue->lock_waiters++;
	pthread_mutex_lock(&queue->lock);
	queue->lock_waiters--;
	return queue;
}

static inline void feed_queue_unlock(struct feed_queue *queue)
{
	pthread_cond_signal(&queue->news);
	pthread_mutex_unlock(&queue->lock);
}

/* An estimate of the batch's resident memory. */
static inline size_t batch_memory_size(const struct batch *batch)
{
	return FEED_CHUNK_SIZE / 2 + 2 * sizeof(struct event) * batch->count;
}

MUST_CHECK struct error *feed_queue_create(struct feed_queue **queue);
/* Takes over @feed, and starts its thread. */
MUST_CHECK struct error *feed_queue_start(struct feed_queue *queue, struct feed *feed);

/* Releases the lock until a feed signals a change, or for @timeout nanoseconds. */
void feed_queue_wait(struct feed_queue *queue, int64_t timeout);
/* Releases the lock briefly, if a feed is waiting for it. */
void feed_queue_yield(struct feed_queue *queue);

bool link_has_source(const struct feed_link *link);

/* Takes the stream's first batch off its queue. */
struct batch *feed_queue_take(struct feed_stream *stream);
void feed_queue_recycle(struct feed_queue *queue, struct batch *batch);

/* Asks the feeds to stop. Any thread or signal handler may call it. */
void feed_queue_stop(struct feed_queue *queue);
/* Stops them, and waits for their threads. What they still send is dropped. */
void feed_queue_finish(struct feed_queue *queue);
/* Also destroys the feeds and their sources. */
void feed_queue_destroy(struct feed_queue *queue);
