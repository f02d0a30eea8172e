/* The flight recorder's ring buffer: a sink that keeps the latest whole rounds that fit. */
#pragma once

#include <stdbool.h>

#include "record/output/sink.h"

struct flight_buffer {
	struct sink sink;
	char *memory;
	size_t size;
	uint64_t head, tail; /* They only grow. */
	uint64_t round_start;
	bool skips_round; /* The current round is larger than the buffer, and is dropped. */
	int64_t horizon;  /* All that happened after this is still there. */
	int64_t latest;	  /* The end of the last round. */
};

MUST_CHECK struct error *flight_open(size_t size, struct flight_buffer **flight);
/* Appends the packets that it holds to @sink. */
MUST_CHECK struct error *flight_replay(const struct flight_buffer *flight, struct sink *sink);
