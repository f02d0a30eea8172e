/*
 * The catalog: all that an index holds in memory, as the last block of its block file.
 *
 * After it comes a trailer, with its place and the key of the inputs that it was made from.
 */
#pragma once

#include "index/index.h"

/* Every lane must be sealed. It also saves the query's losses and notes. False if that fails. */
bool catalog_save(struct index *index, const struct query *query, uint64_t key);
/* Into an empty index. False if it is damaged or has another key; the index is then spoiled. */
bool catalog_load(struct index *index, struct query *query, uint64_t key);
