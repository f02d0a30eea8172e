/* Cuts streams into packets, and has the pool write them. */
#pragma once

#include "export/ctf/trace.h"

struct write_job {
	struct job job;
	const char *path;
	uint64_t offset;
	struct buffer data;
	int error_number;
};

/* No file stays open between writes, so there may be any number of streams. */
struct packet_writer {
	struct pool *pool;
	size_t flush_size; /* A stream is written out when it holds this much. */
	struct write_job jobs[8];
	unsigned next_job;
	struct error *error; /* The first failure. The caller takes it. */
};

/* Divides a fixed amount of memory among @count streams. */
void packets_set_stream_count(struct packet_writer *writer, size_t count);
/* Waits for all writes, and frees their memory. */
void packets_wait(struct packet_writer *writer);

/* @clock is no earlier than the stream's. */
void packet_open(struct output_stream *stream, uint64_t clock);
/* Does nothing if none is open. */
void packet_close(struct packet_writer *writer, struct output_stream *stream);
/* Shows a gap from @begin to @end to CTF readers, in the counters of the next packet. */
void packets_mark_gap(struct packet_writer *writer, struct output_stream *stream, uint64_t begin,
		      uint64_t end, uint64_t events, uint64_t packets);
/* Readers extend a loss to the end of the packet that counts it, so this adds an empty packet. */
void packets_end_gap(struct packet_writer *writer, struct output_stream *stream, uint64_t latest);
/* Writes out all that the stream still holds. */
void packets_end_stream(struct packet_writer *writer, struct output_stream *stream);

/* Writes an event's header, and returns its end: uncommitted, and with room for the ids. */
static inline char *packet_begin_event(struct output_stream *stream,
				       const struct output_class *class, uint64_t clock,
				       int64_t time)
{
	char *at = buffer_reserve(&stream->buffer, 64);

	if (likely(class->id < EXTENDED_HEADER && clock - stream->clock <= UINT32_MAX)) {
		store16(at, class->id, false);
		store32(at + 2, clock, false);
		at += 6;
	} else {
		store16(at, EXTENDED_HEADER, false);
		store32(at + 2, class->id, false);
		store64(at + 6, clock, false);
		at += 14;
	}
	if (unlikely(class->shape & 1 << EXTRA_TIME)) {
		store64(at, time, false);
		at += 8;
	}
	return at;
}
