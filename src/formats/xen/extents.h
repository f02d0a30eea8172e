/*
 * Where one CPU's windows are. A large machine writes hundreds of thousands of small windows, so
 * each extent is kept as two variable-length numbers: the gap since the last one, and its length.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"

/* From the start of one of the CPU's windows to the end of it, or of one that follows closely. */
struct xen_extent {
	uint64_t offset, end;
};

/* A zeroed iterator is at the start of the list. */
struct extent_iterator {
	size_t position;
	uint64_t previous_end;
};

/* A zeroed list is empty. */
struct extent_list {
	struct buffer encoded;
	/* The last extent can still grow, and is not encoded. */
	struct xen_extent last;
	struct extent_iterator last_iterator;
};

void extents_add(struct extent_list *list, struct xen_extent window);
/* Gives the extent at @iterator and moves on. False at the end. */
bool extents_next(const struct extent_list *list, struct extent_iterator *iterator,
		  struct xen_extent *extent);
