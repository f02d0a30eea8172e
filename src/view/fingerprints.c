#include "view/fingerprints.h"

#include <xxhash.h>

enum {
	MAX_DESCRIPTORS = 64,
	TAIL_SIZE = 64 * 1024, /* More than a page of padding. */
};

/* Hashes the bytes that ended the file when it was opened, since two recordings may begin alike. */
static uint64_t hash_tail(const struct file *file)
{
	size_t size = min(file->size, (uint64_t)TAIL_SIZE);
	AUTO_FREE char *tail = xmalloc(TAIL_SIZE);

	return XXH3_64bits(tail, file_read(file, file->size - size, tail, size));
}

void fingerprints_init(struct fingerprints *fingerprints, const struct timeline *timeline)
{
	*fingerprints = (struct fingerprints){ .pool = { MAX_DESCRIPTORS } };
	/* Folders need no check, since tracers make a new one for each recording. */
	vector_for_each(trace, &timeline->traces) {
		struct file *file = NULL;

		if (!trace->source->live && is_regular_file(trace->source->path))
			error_free(file_open(&fingerprints->pool, trace->source->path, &file));
		if (file)
			vector_push(&fingerprints->list,
				    (struct fingerprint){ file, hash_tail(file) });
	}
}

void fingerprints_free(struct fingerprints *fingerprints)
{
	vector_for_each(fingerprint, &fingerprints->list)
		file_close(fingerprint->file);
	vector_free(&fingerprints->list);
}

struct error *fingerprints_check(const struct fingerprints *fingerprints)
{
	vector_for_each(fingerprint, &fingerprints->list)
		if (hash_tail(fingerprint->file) != fingerprint->hash)
			return error_new("%s has been overwritten since it was opened; start weft "
					 "view again",
					 fingerprint->file->path);
	return NULL;
}
