/* Fills an index, a slice at a time so that others can read in between. */
#pragma once

#include "index/index.h"

struct indexer;

/* @spans and @match are as in struct span_request. Close @indexer even if this fails. */
MUST_CHECK struct error *indexer_open(struct query *query, struct index *index, string_list spans,
				      const char *match, struct indexer **indexer);
/* Returns the events that it has added, which last until the next call; or NULL at the end. */
const struct slice *indexer_step(struct indexer *indexer);
/* The state that @track is in, up to now, if that is known. A later event may yet disprove it. */
bool indexer_peek(struct indexer *indexer, const struct track *track, struct interval *interval);
/*
 * Seals every lane. What was doubtful or left out goes in the timeline's notes. Returns false if
 * the index must be made again: see GAPS_REPEAT.
 */
bool indexer_close(struct indexer *indexer);
