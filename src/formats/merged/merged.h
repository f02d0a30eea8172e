/* A merged trace, read back as the sources that went into it. */
#pragma once

#include "formats/merged/manifest.h"

/* The fields of a gap, in the order of the damage class. A loss has no message. */
enum gap_field {
	GAP_END,
	GAP_EVENTS,
	GAP_PACKETS,
	GAP_MESSAGE,
	GAP_FIELD_COUNT,
};

/* How the events of one CTF class become the recorded ones again. */
struct class_mapping {
	const struct event_class *class; /* NULL if the manifest does not know it. */
	const struct field *extras[EXTRA_COUNT];
	bool has_extras;
	const struct field *gap[GAP_FIELD_COUNT]; /* All NULL unless it is a gap. */
};

/* What the sources of one trace share. The last of them frees it. */
struct merged_trace {
	unsigned users;
	struct source *ctf;
	VECTOR(struct class_mapping) mappings; /* By the CTF class's index. */
	struct string_map comms;
	struct arena arena;
};

struct merged_stream {
	uint32_t ctf_stream;
	int32_t cpu;
	bool ends_in_gap; /* Applies only if the source has a @gap_end. */
	int64_t gap_begin;
};

struct merged_source {
	struct source source;
	struct merged_trace *trace;
	VECTOR(struct merged_stream) streams;
	int64_t gap_end; /* Of an unfinished recording; else 0. See unfinished.h. */
};

/* Turns a batch from the CTF reader, for a stream of @cpu, into events of @source. */
void merged_restore_batch(const struct source *source, int32_t cpu, struct batch *batch);
struct cursor *merged_open_cursor(const struct source *source,
				  const struct cursor_request *request);
