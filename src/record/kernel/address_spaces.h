/* The code that each process has mapped, as entries of the journal. */
#pragma once

#include "record/output/journal.h"
#include "symbols/symbols.h"

/* An address space. Every function takes NULL, for a recording that needs no symbols. */
struct space;

/* A copy of @parent, or else an empty one. */
struct space *space_create(struct journal *journal, int64_t time, int32_t pid,
			   struct space *parent);
struct space *space_share(struct space *space);
void space_release(struct space *space, int64_t time);

void space_add_map(struct space *space, struct code_map map);
/* Adds the maps that the process with the id @local_pid in /proc has now. */
void space_scan(struct space *space, int32_t local_pid);
