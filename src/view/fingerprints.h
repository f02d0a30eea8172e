/*
 * Fingerprints of the trace files, taken as they are opened.
 *
 * A viewer stays open while its user records again, often over the same file. Weft would then
 * decode the new bytes with the old header, and might not notice. A file that has only grown, or
 * has been renamed or deleted, can still be read.
 */
#pragma once

#include "base/file.h"
#include "timeline/timeline.h"

struct fingerprint {
	struct file *file;
	uint64_t hash;
};

/* It must not move. */
struct fingerprints {
	struct file_pool pool;
	VECTOR(struct fingerprint) list;
};

void fingerprints_init(struct fingerprints *fingerprints, const struct timeline *timeline);
void fingerprints_free(struct fingerprints *fingerprints);
/* Fails if a file has been overwritten. Any thread may call it. */
MUST_CHECK struct error *fingerprints_check(const struct fingerprints *fingerprints);
