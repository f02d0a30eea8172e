/* A merged trace, read back as the sources that went into it. */
#pragma once

#include "formats/merged/manifest.h"

/* How the events of one CTF class become the recorded ones again. */
struct class_mapping {
	const struct event_class *class; /* NULL if the manifest does not know it. */
	const struct field *extras[EXTRA_COUNT];
	bool has_extras;
	/* For a gap: its end, events, packets and message; the last may be NULL. */
	const struct field *gap[4];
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
};

struct merged_source {
	struct source source;
	struct merged_trace *trace;
	VECTOR(struct merged_stream) streams;
};

/* Makes the CTF reader's events, of a stream of @cpu, those of @source. */
void merged_restore_batch(const struct source *source, int32_t cpu, struct batch *batch);
struct cursor *merged_open_cursor(const struct source *source,
				  const struct cursor_request *request);
