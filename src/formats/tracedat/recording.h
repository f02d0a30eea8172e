/* An open trace.dat: what its cursors need. */
#pragma once

#include "formats/tracedat/pages.h"
#include "formats/tracedat/printk.h"

/* Every event has a type, flags, a preemption count and a thread. */
#define MIN_RECORD_SIZE 8

/* How a record must be converted to become an event. */
enum record_conversion {
	CONVERT_UNKNOWN, /* There is no format for its id. */
	CONVERT_NONE,
	CONVERT_STACK,	/* It has room for more callers than it holds. */
	CONVERT_BPRINT, /* Text takes the place of a format's address and the arguments. */
	CONVERT_BPUTS,
};

struct ring_record_type {
	const struct event_class *class;
	uint32_t min_size;
	uint16_t pid_offset;
	uint8_t conversion; /* enum record_conversion */
	bool in_place;	    /* Its bytes are the event's, as they are. */
	const struct tracepoint *tracepoint;
};

/* Maps event ids, which may be sparse, to indexes of types. All instances share it. */
struct type_index {
	const uint32_t *by_id;
	uint32_t id_count;
};

/* The index of the type for ids that have no format. */
#define UNKNOWN_TYPE 0

/* The classes of one instance. The events of a named one are copies that begin with the name. */
struct record_types {
	struct type_index index;
	struct ring_record_type *items;
	uint32_t name_size;
};

struct recorded_stream {
	const struct tracedat_instance *instance;
	const struct cpu_data *data;
	const struct record_types *types;
	struct chunk_index index;
	uint64_t dropped_at_end; /* Events for which its full buffer had no room. */
};

/* The times of the first and the last event. They are found only when a gap needs them. */
struct recording_range {
	pthread_mutex_t lock;
	bool is_known;
	int64_t begin, end;
};

struct recording {
	struct source source;
	struct file *file;
	struct container *container;
	struct tracepoints tracepoints;
	struct printk printk;
	struct recorded_stream *streams;
	struct recording_range *range;
};

struct cursor *recording_open_cursor(const struct source *source,
				     const struct cursor_request *request);

struct tracedat_probe {
	uint64_t events;
	uint64_t bytes; /* Of the file, that held them. */
	int64_t first, last;
	bool reached_end, met_damage;
};

/* Counts a stream's events from about @begin, and stops after about @enough. */
struct tracedat_probe recording_probe(const struct recording *recording, uint32_t stream,
				      int64_t begin, uint64_t enough);
const struct recording_range *recording_find_range(const struct recording *recording);

/* Notes the events that the kernel's statistics count and the file lacks. */
void statistics_check(struct recording *recording);

/*
 * Moves the running kernel's symbols and printk formats to where they were in the earlier boot
 * whose persistent buffer the file holds. What cannot be moved is left out.
 */
void last_boot_add_names(struct recording *recording, struct bytes kallsyms, struct bytes formats);
