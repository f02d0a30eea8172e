/* The inner loop: from a chunk of one packet to events. */
#pragma once

#include "formats/ctf/decode.h"
#include "formats/ctf/trace.h"

struct ctf_event_reader {
	struct ctf_decoder decoder;
	const struct ctf_stream_class *class;
	const bool *wanted;
	int32_t cpu;
	/*
	 * The clock at the last event, and at the packet's end. Reading stops at an event outside
	 * these limits, until the caller has changed them.
	 */
	uint64_t min_clock, max_clock;
	/* These describe the event at which reading stopped. */
	uint64_t id, clock;
	int64_t shift;	/* Nanoseconds added to each time after the clock has restarted. */
	bool is_framed; /* The packet says where its events end. */
	bool has_more;	/* The packet has more bytes than the decoder was given. */
};

static inline bool ctf_is_all_zeros(const uint8_t *at, const uint8_t *end)
{
	while (at < end && !*at)
		at++;
	return at == end;
}

/* Steps over one event, whatever its time. */
enum ctf_status ctf_skip_event(struct ctf_event_reader *reader);

/*
 * Reads from decoder.position up to decoder.end, or until the batch is full or an event cannot be
 * read. The decoder is then at the start of that event.
 */
enum ctf_status ctf_read_events(struct ctf_event_reader *reader, struct batch *batch);
