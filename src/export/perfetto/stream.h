/*
 * The packets of a Perfetto trace. Perfetto sorts a file as it loads it, so an interval can be
 * written whole once it has ended and the model has judged it.
 */
#pragma once

#include "export/perfetto/messages.pb-c.h"
#include "timeline/timeline.h"

/* Each machine's packets are a sequence, which numbers its names for itself. */
struct sequence {
	struct map mark_names, argument_names; /* By address. */
};

struct perfetto_stream {
	const char *path;
	int descriptor;
	struct buffer out;
	struct error *error; /* The first. */
	int64_t origin;	     /* Perfetto has no times below zero. */
	struct sequence *sequences;
	size_t sequence_count;
	uint64_t last_track;
	struct arena arena;
};

/* Where something is drawn. */
struct perfetto_place {
	const struct machine *machine;
	uint64_t track;
};

struct arguments {
	Pf__Argument **items;
	size_t count;
};

#define NO_ARGUMENTS ((struct arguments){ 0 })

MUST_CHECK struct error *stream_open(struct perfetto_stream *stream, const char *path,
				     struct timeline *timeline);
/* Sets stream.error if need be. */
void stream_close(struct perfetto_stream *stream);

static inline uint64_t stream_time(const struct perfetto_stream *stream, int64_t time)
{
	return max(subtract_saturating(time, stream->origin), (int64_t)0);
}

void append_message(struct buffer *out, const ProtobufCMessage *message);
void stream_add(struct perfetto_stream *stream, const struct machine *machine, Pf__Packet *packet);

/* A new track, inside @parent's unless that is 0. */
struct perfetto_place stream_add_track(struct perfetto_stream *stream, struct perfetto_place parent,
				       const char *name);
/* Names are known by their addresses, so they must last as long as the stream. */
Pf__Argument stream_argument(struct perfetto_stream *stream, const struct machine *machine,
			     const char *name);
void stream_add_slice(struct perfetto_stream *stream, struct perfetto_place place, const char *name,
		      struct time_range range, struct arguments arguments);
void stream_add_instant(struct perfetto_stream *stream, struct perfetto_place place,
			const char *name, int64_t time, struct arguments arguments);
