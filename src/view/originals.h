/*
 * The trace files, as they were when they were opened.
 *
 * A viewer stays open while its user records again, often over the same file. Its readers would
 * then take the new bytes by the old header, and might find nothing amiss. A file that has only
 * grown, or has been renamed or deleted, can still be read.
 */
#pragma once

#include "base/file.h"
#include "timeline/timeline.h"

struct original {
	struct file *file;
	uint64_t fingerprint;
};

/* It must not move. */
struct originals {
	struct file_pool pool;
	VECTOR(struct original) list;
};

void originals_init(struct originals *originals, const struct timeline *timeline);
void originals_free(struct originals *originals);
/* Fails if one has been overwritten. For any thread. */
MUST_CHECK struct error *originals_check(const struct originals *originals);
