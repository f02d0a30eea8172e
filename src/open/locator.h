/*
 * Locators: 64 bits that find an event again, in any format and with no index.
 *
 * The timeline's range is cut into equal buckets, as many as the bits allow. From the top down, a
 * locator holds the event's stream, its bucket, and its rank among that stream's events in the
 * bucket. Reading a stream from the start of a bucket therefore gives the same numbers again. An
 * event whose time steps back stays in the bucket of the one before it, so locators rise along a
 * stream.
 *
 * Only events and gaps are numbered, and none of those may be skipped.
 */
#pragma once

#include "timeline/timeline.h"

#define RANK_BITS 32

struct locator_scheme {
	struct time_range range;
	unsigned bucket_shift; /* A bucket is 1 << @bucket_shift nanoseconds. */
	unsigned stream_shift;
	uint64_t last_bucket; /* It and bucket 0 are open-ended, since gaps may lie outside. */
};

/* The next locator of one stream. */
struct numbering {
	int64_t bucket_end; /* Inclusive. */
	uint64_t next;
};

static inline bool class_is_numbered(const struct event_class *class)
{
	return class->role != ROLE_INTERNAL;
}

/* Streams are counted through all the traces. */
struct locator_scheme locator_scheme(struct time_range range, uint64_t stream_count);

static inline uint64_t locator_stream(const struct locator_scheme *scheme, uint64_t locator)
{
	return locator >> scheme->stream_shift;
}

/* The first locator of the stream's bucket that holds @time. */
uint64_t locator_at(const struct locator_scheme *scheme, uint64_t stream, int64_t time);
/* Where the locator's bucket begins. Reading from there on, every number is right. */
int64_t locator_begin(const struct locator_scheme *scheme, uint64_t locator);

/* Moves to the bucket that holds @time. */
void numbering_enter(struct numbering *numbering, const struct locator_scheme *scheme,
		     uint64_t stream, int64_t time);

static inline uint64_t numbering_take(struct numbering *numbering,
				      const struct locator_scheme *scheme, uint64_t stream,
				      int64_t time)
{
	if (time > numbering->bucket_end)
		numbering_enter(numbering, scheme, stream, time);
	return numbering->next++;
}
