/* Who had the CPU while a vCPU waited, and for how long. A zeroed list is empty. */
#pragma once

#include "table/result.h"

struct holder {
	struct thread *thread;
	int64_t period; /* Entries of different periods are not merged. */
	int64_t ns;
};

struct holders {
	VECTOR(struct holder) list; /* A thread may have several entries. */
	size_t distinct;	    /* The count when they last were merged. */
};

/* Marks the thread as kept, so that it can be used after its death. */
void holders_add(struct holders *holders, struct holder holder);
/* Moves the entries, leaving @from empty. */
void holders_take(struct holders *into, struct holders *from);
/* The longest holder, or NULL if none had the CPU for a tenth of @wait_ns. */
const struct holder *holders_main(struct holders *holders, int64_t wait_ns);
int64_t holders_total(const struct holders *holders);

static inline void holders_clear(struct holders *holders)
{
	holders->list.count = holders->distinct = 0;
}
