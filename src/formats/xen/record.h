/*
 * The framing of a xentrace file.
 *
 * A record is a header word, a 64-bit TSC if the header says so, and up to seven words. The file is
 * a series of windows: a "CPU change" record, then as many bytes as it says from that CPU's ring.
 */
#pragma once

#include "base/bytes.h"

/* Xen traces only on little-endian machines. */
#define XEN_SWAPPED HOST_IS_BIG_ENDIAN

#define HEADER_HAS_TSC (1U << 31)
#define HEADER_ID_BITS 28
#define MAKE_HEADER(id, words) ((id) | (words) << HEADER_ID_BITS)

enum {
	ID_LOST_RECORDS = 0x1f001,
	ID_WRAP = 0x1f002,
	ID_CPU_CHANGE = 0x1f003,
	ID_RUNSTATE_CHANGE = 0x21001,
	ID_SWITCH_INFPREV = 0x2800e,
	/* Until Xen 4.19, AMD's exits had this id too. */
	ID_VMX_EXIT = 0x81002,
	ID_SVM_EXIT = 0x81003,

	FLAG_64 = 0x100,
	FLAG_NESTED = 0x400,

	WINDOW_MAGIC = MAKE_HEADER(ID_CPU_CHANGE, 2),
	LOST_RECORDS_HEADER = MAKE_HEADER(ID_LOST_RECORDS, 4),
	WINDOW_HEADER_SIZE = 12,
	TSC_HEADER_SIZE = 12,
	MAX_RECORD_SIZE = TSC_HEADER_SIZE + 7 * 4,
	MAX_CPUS = 16384, /* Xen's own limit. */
};

static inline uint32_t header_id(uint32_t header)
{
	return header & ((1U << HEADER_ID_BITS) - 1);
}

static inline uint32_t payload_size(uint32_t header)
{
	return (header >> HEADER_ID_BITS & 7) * 4;
}

static inline uint32_t record_size(uint32_t header)
{
	return 4 + (header >> 31) * 8 + payload_size(header);
}

/* Xen writes a record only if both its class and its subclass match the mask of the recording. */
static inline bool header_is_possible(uint32_t header)
{
	return header & 0x0fff0000 && header & 0xf000 && header_id(header) != ID_CPU_CHANGE;
}

struct xen_window {
	uint32_t cpu, size;
};

static inline bool parse_window(const uint8_t at[static WINDOW_HEADER_SIZE],
				struct xen_window *window)
{
	*window = (struct xen_window){ load32(at + 4, XEN_SWAPPED), load32(at + 8, XEN_SWAPPED) };
	return load32(at, XEN_SWAPPED) == WINDOW_MAGIC && window->cpu < MAX_CPUS &&
	       window->size % 4 == 0;
}

/* The first whole record in @size bytes that has a TSC, or NULL. */
static inline const uint8_t *first_with_tsc(const uint8_t *records, size_t size)
{
	for (size_t at = 0; at + TSC_HEADER_SIZE <= size;) {
		uint32_t header = load32(records + at, XEN_SWAPPED);

		if (!header_is_possible(header) || at + record_size(header) > size)
			break;
		if (header & HEADER_HAS_TSC)
			return records + at;
		at += record_size(header);
	}
	return NULL;
}

/* Returns a record's TSC. It is negative if @record is NULL or the TSC is corrupt. */
static inline int64_t record_tsc(const uint8_t *record)
{
	return record ? (int64_t)load64(record + 4, XEN_SWAPPED) : -1;
}

/* Returns when a loss began, given the payload of its "lost records" record at @end. */
static inline int64_t loss_begin(const uint8_t *payload, int64_t end)
{
	return (int64_t)min(load64(payload + 8, XEN_SWAPPED), (uint64_t)end);
}
