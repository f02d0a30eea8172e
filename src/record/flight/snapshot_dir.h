/* The folder of snapshots. All of this is slow, and runs in a process of its own. */
#pragma once

#include "record/flight/buffer.h"
#include "record/output/journal.h"
#include "record/output/packer.h"

/* Saves what @flight holds as @folder/@name, whole or not at all. */
MUST_CHECK struct error *snapshot_dir_save(const char *folder, const char *name,
					   struct packer *packer, const struct journal *journal,
					   const struct flight_buffer *flight);
/* Removes the oldest snapshots until @keep are left, but never the one with the longest trigger. */
MUST_CHECK struct error *snapshot_dir_trim(const char *folder, size_t keep);
