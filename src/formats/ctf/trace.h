/* One CTF trace, compiled: all that is needed to decode its packets. */
#pragma once

#include "event/source.h"
#include "formats/ctf/header.h"
#include "formats/ctf/metadata/metadata.h"
#include "formats/ctf/plan.h"

struct ctf_clock {
	uint64_t hz;
	int64_t origin;	     /* In nanoseconds. */
	uint64_t last_value; /* Larger clock values would overflow a time. */
	const struct ctf_clock_declaration *declared; /* Or NULL. */
};

/* What the hot loop needs for an event that is used in place and is never padded. */
struct ctf_fast_event {
	const struct event_class *class; /* NULL if the event needs the slow path. */
	uint32_t size;			 /* Of its fixed part. */
	bool ends_in_string;
};

struct ctf_stream_class {
	struct stream_class shared;
	uint64_t id;
	struct ctf_clock clock;
	struct ctf_plan packet_context, event_header;
	struct ctf_fast_header fast_header;
	struct map bodies;     /* By event id. */
	struct map cpu_fields; /* By the index of a class whose payload has a "cpu_id". */
	/* By event id, for low ids. Empty unless the header has a fast path and no padding. */
	struct ctf_fast_event *fast_events;
	uint32_t fast_count;
};

struct ctf_trace {
	struct ctf_metadata metadata;
	struct ctf_plan packet_header;
	/* The bytes that packets start with, if there is a magic number. */
	bool has_magic;
	uint8_t magic[4];
	bool lacks_streams;   /* CTF 2 asks for a stream class, though some writers leave it out. */
	bool has_late_events; /* The tracer is known to put events after the end of their packet. */
	uint32_t slot_count;
	VECTOR(struct ctf_stream_class *) stream_classes;
	struct map stream_classes_by_id;
	string_list folders; /* Several, if the session was rotated or has snapshots. */
};

#define CTF_PACKET_MAGIC 0xc1fc1fc1

/* Adds the event classes to @source. One that is faulty is noted there as damage, and left out. */
MUST_CHECK struct error *ctf_trace_compile(struct ctf_trace *trace, struct source *source);
void ctf_trace_destroy(struct ctf_trace *trace);

/* @value is at most clock->last_value. */
static inline int64_t ctf_clock_time(const struct ctf_clock *clock, uint64_t value)
{
	/* Through a double as in babeltrace2, so that both print the same times. */
	if (clock->hz != CTF_GIGA)
		value = (uint64_t)(1e9 * (double)value / (double)clock->hz);
	return (int64_t)(value + clock->origin);
}
