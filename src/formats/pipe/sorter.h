/*
 * Puts records that come nearly in order into one stream of a feed.
 *
 * They come in rounds, and none is earlier than the latest of two rounds before. A round is made of
 * a few ordered runs, such as one for each CPU, so the runs are merged rather than sorted.
 */
#pragma once

#include "base/units.h"
#include "event/feed.h"

/* For feed_add_source(). An idle pipe sends nothing, so other sources must not wait long for it. */
#define SORTER_PERIOD (200 * NS_PER_MS)

struct sorted_record {
	int64_t time;
	uint64_t order;
	struct sorted_record *next; /* In its run. */
	struct sorter_chunk *chunk;
	uint32_t size;
	uint32_t tag; /* The caller's. */
	uint8_t data[];
};

struct sorter {
	/* Adds the record's events, if any, to @batch, with copies of their bytes. */
	void (*emit)(struct sorter *sorter, const struct sorted_record *record,
		     struct batch *batch);
	struct feed_stream *stream;    /* Needed from the first release on. */
	int64_t latest, latest_before; /* The latest time of all records, and of earlier rounds'. */
	int64_t released;	       /* A record before this is late. */

	VECTOR(struct sorted_record *) runs; /* A heap of their first records. */
	struct sorted_record *last;
	struct sorter_chunk *chunk;
	size_t size;
	uint64_t count;
};

#define SORTER_INIT(emit) ((struct sorter){ emit, NULL, TIME_MIN, TIME_MIN, TIME_MIN })

/* Returns room for the record's @size bytes, aligned to 8. It calls nothing of the feed's. */
void *sorter_add(struct sorter *sorter, int64_t time, uint32_t tag, size_t size);
/* Passes on the records up to and at @time. */
void sorter_release(struct sorter *sorter, int64_t time);
void sorter_end_round(struct sorter *sorter);
/* Whether it has reached its limit on memory. */
bool sorter_is_full(const struct sorter *sorter);
/* If it is full, passes on the earliest records without waiting for their round's end. */
void sorter_make_room(struct sorter *sorter);
/* Passes on all that is left, if there is a stream, and ends that. */
void sorter_finish(struct sorter *sorter);
