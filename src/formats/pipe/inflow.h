/* The bytes of a pipe that is being followed. Its reader takes them in whole units. */
#pragma once

#include <stdio.h>

#include "base/bytes.h"
#include "base/units.h"
#include "formats/live.h"

/* The longest that inflow_wait() waits. */
#define INFLOW_TICK (50 * NS_PER_MS)

struct inflow {
	struct feed *feed;
	const struct live_pipe *pipe;
	void (*tend)(struct feed *feed, bool is_stopping);
	/* The rest starts as zero. */
	bool has_ended;	     /* No more will come, though some may be left. */
	bool was_stopped;    /* By the user, so a unit that is cut is not damage. */
	int64_t quiet_for;   /* How long nothing has come. */
	struct error *error; /* Why it ended, if reading or saving failed. */

	struct buffer held;
	size_t used;
	uint64_t offset; /* Of the first byte that is not used. */
	uint64_t begun_offset;
	int64_t last_arrival, deadline;
	bool is_tracefs;
	FILE *saved;
};

/* Returns when there are more bytes, at the end, or after a tick. It moves the bytes. */
void inflow_wait(struct inflow *inflow);
/* Waits for @size bytes that are not used. False if the input ends first. */
bool inflow_need(struct inflow *inflow, size_t size);
/* Keeps bytes in the file at feed.save_path, if there is to be one. */
void inflow_save(struct inflow *inflow, const void *data, size_t size);
/* Returns inflow.error. */
MUST_CHECK struct error *inflow_finish(struct inflow *inflow);

/* Those that are not used. */
static inline struct bytes inflow_bytes(const struct inflow *inflow)
{
	return (struct bytes){ (const uint8_t *)(inflow->held.data ?: "") + inflow->used,
			       inflow->held.size - inflow->used, 0, inflow->offset };
}

static inline void inflow_use(struct inflow *inflow, size_t size)
{
	inflow->used += size;
	inflow->offset += size;
}

/* A format that can be followed. */
struct pipe_format {
	bool (*recognize)(const uint8_t *head, size_t size);
	/* Adds a source to the feed, and gives it events until the input ends. */
	struct error *(*follow)(struct inflow *inflow);
};

extern const struct pipe_format ftrace_pipe_format, perf_pipe_format, stream_pipe_format;
