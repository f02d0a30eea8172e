/* Turns on the events of programs that are running, through their switchboards. */
#pragma once

#include "record/programs/members.h"

struct held_board {
	struct switchboard *board; /* NULL if it is another's. */
	int32_t pid;
	ino_t inode;
	uint32_t serial;
};

struct switches {
	struct members *members;
	struct trace_request request;
	VECTOR(struct held_board) held;
	bool has_turned_on; /* Any, ever. */
};

/*
 * Does nothing to a process that has no tracer, or whose tracer it has seen. @is_repeat looks at
 * only some descriptors, of what may be very many.
 */
void switches_turn_on(struct switches *switches, int32_t pid, bool is_repeat);
/* Lets go of processes that have ended. */
void switches_sweep(struct switches *switches);
/* Turns them all off, and frees what they took. */
void switches_turn_off(struct switches *switches);
