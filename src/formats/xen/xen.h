/*
 * The xentrace reader. record.h has the framing, and layouts.h the payloads.
 *
 * Opening follows the chain of windows once (index.c), and each CPU's windows become a stream
 * (cursor.c). The file names neither the TSC's rate nor the CPU's vendor: see infer.c.
 */
#pragma once

#include "formats/format.h"
#include "formats/xen/extents.h"
#include "formats/xen/layouts.h"
#include "formats/xen/record.h"

struct xen_seek_point {
	int64_t time;	 /* The window's first TSC. */
	uint64_t offset; /* Of its header. */
	struct extent_iterator extent;
};

struct xen_stream {
	uint32_t cpu;
	int64_t first_time; /* For records that precede every TSC. */
	bool starts_after_hole;
	struct extent_list extents;
	VECTOR(struct xen_seek_point) seek_points;
	uint64_t bytes_since_seek_point;
};

/*
 * A break in the chain of windows. It ends the window before it, whatever size that one claims. Any
 * CPU may have lost windows in it.
 */
struct xen_hole {
	uint64_t offset, end;
	const char *cause;
};

enum xen_handling {
	HANDLE_UNKNOWN,
	HANDLE_PLAIN,
	HANDLE_CONDITIONAL, /* See xen_layout.when. */
	HANDLE_LOST_RECORDS,
	HANDLE_EITHER_VENDOR, /* The class is Intel's, and the next one is AMD's. */
};

/* A class that records with a certain header may have. */
struct xen_candidate {
	uint32_t header; /* Without HEADER_HAS_TSC; 0 in a free slot. */
	uint16_t class_index;
	uint8_t handling;
	const struct event_class *class;
	const struct xen_layout *layout;
	struct xen_candidate *next;
};

#define CANDIDATE_BITS 11

enum cpu_vendor {
	VENDOR_UNDECIDED,
	VENDOR_INTEL,
	VENDOR_AMD,
};

struct xen_source {
	struct source source;
	struct file *file;
	VECTOR(struct xen_stream) streams; /* By CPU number. */
	VECTOR(struct xen_hole) holes;
	int64_t last_time; /* Of the last record, if there are holes. */
	const struct event_class *unknown_class, *window_class;
	/* Inferred at the first VM exit, since finding one when opening could take a whole pass. */
	_Atomic enum cpu_vendor *vendor;
	/* A hash table, since struct map would cost two more loads for each record. */
	struct xen_candidate candidates[1 << CANDIDATE_BITS];
};

/* The slot that @header has, or the free one that it would get. */
static inline size_t candidate_slot(const struct xen_source *xen, uint32_t header)
{
	size_t slot = header * 0x9e3779b1 >> (32 - CANDIDATE_BITS);

	while (unlikely(xen->candidates[slot].header != header && xen->candidates[slot].header))
		slot = (slot + 1) % ARRAY_SIZE(xen->candidates);
	return slot;
}

void xen_add_classes(struct xen_source *xen);

/* Finds the streams and the holes. */
void xen_index(struct xen_source *xen);

typedef enum cpu_vendor vendor_finder(const struct xen_source *xen);
/* @find_vendor is called at the first wanted VM exit. If it is NULL, exits are read as Intel's. */
struct cursor *xen_open_cursor(const struct xen_source *xen, const struct cursor_request *request,
			       vendor_finder *find_vendor);

/* Returns the time of the last record, by reading the end of each stream. */
int64_t xen_find_last_time(const struct xen_source *xen);

/* The TSC rate that the scheduler's run times imply, or 0. */
uint64_t xen_infer_rate(const struct xen_source *xen);
enum cpu_vendor xen_infer_vendor(const struct xen_source *xen);
