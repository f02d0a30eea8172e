/* Who had the CPU while a vCPU waited, and for how long. A zeroed list is empty. */
#pragma once

#include "model/thread_info.h"
#include "table/result.h"

struct holder {
	struct thread *thread;
	int64_t period; /* The caller's: entries of different periods stay apart. */
	int64_t ns;
};

struct holders {
	VECTOR(struct holder) list; /* A thread may have several entries. */
	size_t distinct;	    /* The count when they last were merged. */
};

/* Keeps the thread. */
void holders_add(struct holders *holders, struct holder holder);
/* Moves all of @from. */
void holders_take(struct holders *into, struct holders *from);
/* NULL if there are none. */
const struct holder *holders_longest(struct holders *holders);
/* The same, but NULL too unless it had a tenth of @wait_ns: a moment's turn explains nothing. */
const struct holder *holders_chief(struct holders *holders, int64_t wait_ns);
int64_t holders_total(const struct holders *holders);

static inline void holders_clear(struct holders *holders)
{
	holders->list.count = holders->distinct = 0;
}
