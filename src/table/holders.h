/* Who had the CPU while a vCPU waited, and for how long. A zeroed list is empty. */
#pragma once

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

/* What a table says of a thread. */
struct identity {
	int32_t tid, pid, vm, vcpu;
	uint32_t serial; /* 0 for nobody in particular. */
	bool is_vcpu;
	const char *comm, *vm_name, *cgroup;
};

#define NOBODY ((struct identity){ NO_ID, NO_ID, NO_ID, NO_ID })

/* @thread may be NULL. */
struct identity identity_of(const struct thread *thread);
/* "cpu-preemptor (412)", "d2v0" or "vCPU 1 of web (4180)", for the caller to free. */
char *describe_identity(const struct identity *who);
char *describe_thread(const struct thread *thread);

static inline void holders_clear(struct holders *holders)
{
	holders->list.count = holders->distinct = 0;
}
