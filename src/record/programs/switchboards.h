/* Turns on the events of programs that are running, through their switchboards. */
#pragma once

#include "record/programs/processes.h"

struct held_board {
	struct switchboard *board; /* NULL if we could not take it over. */
	int32_t pid;
	ino_t inode;
	uint32_t serial;
};

struct switchboards {
	struct traced_processes *processes;
	struct trace_request request;
	VECTOR(struct held_board) held;
	bool has_turned_on; /* Whether any program was ever turned on. */
};

/*
 * Does nothing if the process has no tracer, or one that was seen before. With @is_repeat it
 * searches only the first descriptors, since a process may have very many.
 */
void switchboards_turn_on(struct switchboards *boards, int32_t pid, bool is_repeat);
/* Releases the switchboards of processes that have ended. */
void switchboards_prune(struct switchboards *boards);
/* Turns them all off, and frees what they took. */
void switchboards_turn_off(struct switchboards *boards);
