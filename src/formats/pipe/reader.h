/* Buffers the bytes of a live pipe, so that a format can consume them in whole records. */
#pragma once

#include <stdio.h>

#include "base/bytes.h"
#include "base/units.h"
#include "formats/live.h"

/* The longest that pipe_read_more() waits. */
#define PIPE_TICK (50 * NS_PER_MS)

struct pipe_reader {
	struct feed *feed;
	const struct live_pipe *pipe;
	void (*on_tick)(struct feed *feed, bool is_stopping);
	/* The rest starts as zero. */
	bool has_ended;	     /* No more bytes will come, though some may be unconsumed. */
	bool was_stopped;    /* By the user, so a partial last record is not damage. */
	int64_t idle_ns;     /* How long nothing has come. */
	struct error *error; /* Why it ended, if reading or saving failed. */

	struct buffer buffer;
	size_t consumed;
	uint64_t offset; /* In the input, of the first unconsumed byte. */
	uint64_t probed_offset;
	int64_t last_arrival, deadline;
	bool is_tracefs;
	FILE *saved;
};

/* Returns when there are more bytes, at the end, or after a tick. Earlier peeks become invalid. */
void pipe_read_more(struct pipe_reader *reader);
/* Waits until @size bytes are unconsumed. Returns false if the input ends first. */
bool pipe_await_bytes(struct pipe_reader *reader, size_t size);
/* Keeps bytes in the file at feed.save_path, if there is to be one. */
void pipe_save(struct pipe_reader *reader, const void *data, size_t size);
/* Frees the buffer, closes the saved file, and returns the reader's error. */
MUST_CHECK struct error *pipe_finish(struct pipe_reader *reader);

/* The unconsumed bytes. */
static inline struct bytes pipe_peek(const struct pipe_reader *reader)
{
	return (struct bytes){ (const uint8_t *)(reader->buffer.data ?: "") + reader->consumed,
			       reader->buffer.size - reader->consumed, 0, reader->offset };
}

static inline void pipe_consume(struct pipe_reader *reader, size_t size)
{
	reader->consumed += size;
	reader->offset += size;
}

/* A format that can be followed. */
struct pipe_format {
	bool (*recognize)(const uint8_t *head, size_t size);
	/* Adds a source to the feed, and gives it events until the input ends. */
	struct error *(*follow)(struct pipe_reader *reader);
};

extern const struct pipe_format ftrace_pipe_format, perf_pipe_format, stream_pipe_format;
