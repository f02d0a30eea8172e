/* A CTF trace that is being written. Its classes and streams are added as events need them. */
#pragma once

#include <stdio.h>

#include "export/ctf/plan.h"
#include "formats/merged/manifest.h"
#include "timeline/timeline.h"

/*
 * An event's shape says which optional values it has: a bit for each enum extra, and these two. A
 * recorded class gets one CTF class for each shape, so that no field is written without a value.
 */
enum {
	SHAPE_CPU = 1 << EXTRA_COUNT,
	SHAPE_SELF_CONTAINED = SHAPE_CPU << 1, /* See struct name_set. */
};

struct output_stream_class {
	uint32_t id;
	const struct trace *input;
	const struct stream_class *recorded; /* May be NULL. */
	bool has_cpu;
	/* The identifiers of the fields that Weft adds to the packet context, or NULL. */
	const char *source, *machine, *cpu;
	struct layout_node *context; /* The recorded packet context, or NULL. */
	struct output_plan plan;
};

struct output_class {
	uint32_t id, shape;
	struct output_plan plan;
	struct output_stream_class *stream_class;
	struct output_class *other_shape;
	const struct event_class *recorded;
	const char *extras[EXTRA_COUNT]; /* Their identifiers. */
	struct layout_node *scopes[SCOPE_COUNT];
	bool in_payload[SCOPE_COUNT]; /* For a context: whether it follows the payload. */
	bool is_unused;		      /* It has no events, so only the manifest lists it. */
};

struct output_stream {
	struct buffer buffer; /* Packets not yet in the file. The last may be open. */
	uint64_t clock;	      /* The last time written. */
	bool packet_is_open;
	size_t packet_start;
	struct buffer context; /* What follows the framing in each packet's context. */
	/* The batch that @context came from. Addresses are reused, so the call is noted too. */
	const struct batch *batch;
	uint64_t call_number;

	uint64_t next_packet, discarded;
	bool has_unreported_loss; /* No packet counts the latest loss yet. */
	uint64_t loss_end;

	uint64_t key; /* Orders the parts of one recorded stream when times are equal. */
	uint32_t recorded, id;
	const struct output_stream_class *class;
	const char *path;
	struct stream_record record;
};

struct output_trace {
	const char *folder;
	const struct timeline *timeline;
	const struct trace *inputs;
	size_t input_count;
	bool as_lttng; /* See ctf_writer_create_lttng(). */
	VECTOR(struct output_stream_class *) stream_classes;
	VECTOR(struct output_class *) classes;
	VECTOR(struct output_stream *) streams;
	struct string_map comms; /* The events' thread names. */
	string_list comm_list;
	int64_t until; /* The trace ends here, even if its sources go on. */
};

/* The one clock of all the traces of a writer. It counts nanoseconds. */
struct output_clock {
	int64_t offset_seconds; /* Zero, unless there are times before zero. */
	char uuid[37];
};

/* The framing of a packet and of an event, as metadata.c declares them. In host order. */
struct packet_framing {
	uint32_t magic, stream_class;
	uint64_t stream;
	uint64_t begin, end, content_bits, packet_bits, number, discarded;
};

#define PACKET_MAGIC 0xc1fc1fc1
/* An event starts with a u16 id and a u32 time; or with this, a u32 id and a u64 time. */
#define EXTENDED_HEADER 0xffff

/* Names the clock, then writes the manifest, the symbols and, last, the metadata. */
MUST_CHECK struct error *write_descriptions(struct output_trace *traces, size_t count,
					    struct timeline *timeline, struct output_clock *clock);

void output_clock_name(struct timeline *timeline, struct output_clock *clock);
void write_metadata(FILE *file, const struct output_trace *trace, const struct output_clock *clock);
/* For a trace that has grown: the metadata and the manifest's records of classes from @first on. */
void write_late_metadata(FILE *file, const struct output_trace *trace, size_t first);
void write_late_records(FILE *file, const struct output_trace *trace, size_t first);
void write_manifest(FILE *file, struct output_trace *trace, const struct output_clock *clock);
