/* Copy plans: the steps that turn an event's bytes into CTF. Adjacent fields make one memcpy(). */
#pragma once

#include "export/ctf/layout.h"

struct output_step {
	struct layout_node *node; /* NULL for a plain copy. */
	/* The offset of the bytes to copy, or else of the parent of the node's field. */
	uint32_t offset;
	uint32_t size;
	/* One plan for a structure or an array's element, or one for each option of a variant. */
	struct output_plan *inner;
	uint32_t inner_count;
};

/* A zeroed plan does nothing. */
struct output_plan {
	VECTOR(struct output_step) steps;
};

/* Appends the steps for @node, which may be NULL. */
void plan_add(struct output_plan *plan, struct layout_node *node);
void plan_free(struct output_plan *plan);

bool plan_run_step(const struct output_step *step, struct view parent, struct buffer *out);

/* Most copies are a few words long. Two moves that may overlap are then faster than a call. */
static inline void copy_short(char *to, const uint8_t *from, size_t size)
{
	if (size - 16 <= 16) {
		memcpy(to, from, 16);
		memcpy(to + size - 16, from + size - 16, 16);
	} else if (size - 8 < 8) {
		memcpy(to, from, 8);
		memcpy(to + size - 8, from + size - 8, 8);
	} else if (size - 4 < 4) {
		memcpy(to, from, 4);
		memcpy(to + size - 4, from + size - 4, 4);
	} else if (size - 1 < 3) {
		to[0] = (char)from[0];
		to[size / 2] = (char)from[size / 2];
		to[size - 1] = (char)from[size - 1];
	} else {
		memcpy(to, from, size);
	}
}

/*
 * Returns false if a length or a tag does not match its sequence or variant. Part of the value is
 * then left in @out. Only one thread at a time may run a plan.
 */
static inline bool plan_run(const struct output_plan *plan, struct view parent, struct buffer *out)
{
	const struct output_step *step = plan->steps.items;

	for (size_t left = plan->steps.count; left; left--, step++) {
		if (!step->node && likely((uint64_t)step->offset + step->size <= parent.room)) {
			copy_short(buffer_reserve(out, step->size), parent.data + step->offset,
				   step->size);
			out->size += step->size;
		} else if (unlikely(!plan_run_step(step, parent, out))) {
			return false;
		}
	}
	return true;
}
