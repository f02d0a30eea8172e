/*
 * Records that are written once, in order, and read back in any order. The latest stay in memory,
 * and the rest go to a temporary file. A zeroed spill is empty.
 */
#pragma once

#include "base/file.h"

/* Where a record is. */
typedef uint32_t link_t;

#define NO_LINK 0

struct spill {
	struct file *file;
	struct buffer tail; /* What follows the file. */
	struct spill_page *cache;
	/* The first failure. From then on nothing is added, and what is missing reads as zeros. */
	struct error *error; /* The first failure, for the caller to take. */
};

link_t spill_add(struct spill *spill, const void *record, size_t size);
void spill_read(struct spill *spill, link_t link, void *record, size_t size);
void spill_free(struct spill *spill);
