/*
 * The cache: finished indexes, in the user's cache folder.
 *
 * An index is written under a name of its own and renamed when it is whole, and then never changes.
 * So viewers need no lock, and one goes on reading a file that another has replaced or evicted.
 */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "base/vector.h"

struct cache {
	char *folder, *path; /* NULL if the inputs cannot be known again, as with a pipe. */
	char *draft;	     /* The path of an index that is being written, or NULL. */
	uint64_t key;	     /* Changes with anything that would change the index. */
	uint64_t limit;	     /* Of all indexes together, in bytes. */
};

/* Before the inputs are opened. @files are all that will be read, and @options say how. */
void cache_init(struct cache *cache, const string_list *files, const char *options, uint64_t limit);
/* Removes the draft. */
void cache_free(struct cache *cache);

/* The descriptor of what was last kept for these paths, which may be stale; or -1. */
int cache_open(const struct cache *cache, uint64_t *size);
MUST_CHECK struct error *cache_begin_draft(struct cache *cache, int *descriptor);
/* Keeps the draft or removes it, and evicts the indexes that were used longest ago. */
void cache_end_draft(struct cache *cache, bool keeps);
