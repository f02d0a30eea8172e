#include "view/originals.h"

#include <xxhash.h>

enum {
	MAX_DESCRIPTORS = 64,
	TAIL_SIZE = 64 * 1024, /* More than a page of padding. */
};

/* Of what was the file's end, since two recordings may begin alike. */
static uint64_t fingerprint(const struct file *file)
{
	size_t size = min(file->size, (uint64_t)TAIL_SIZE);
	AUTO_FREE char *tail = xmalloc(TAIL_SIZE);

	return XXH3_64bits(tail, file_read(file, file->size - size, tail, size));
}

static void add_original(struct originals *originals, const char *path)
{
	struct file *file;
	struct error *error = file_open(&originals->pool, path, &file);

	if (!error)
		vector_push(&originals->list, (struct original){ file, fingerprint(file) });
	error_free(error);
}

void originals_init(struct originals *originals, const struct timeline *timeline)
{
	*originals = (struct originals){ .pool = { MAX_DESCRIPTORS } };
	/* Tracers make a new folder for each recording. */
	vector_for_each(trace, &timeline->traces)
		if (!trace->source->live && is_regular_file(trace->source->path))
			add_original(originals, trace->source->path);
}

void originals_free(struct originals *originals)
{
	vector_for_each(original, &originals->list)
		file_close(original->file);
	vector_free(&originals->list);
}

struct error *originals_check(const struct originals *originals)
{
	vector_for_each(original, &originals->list)
		if (fingerprint(original->file) != original->fingerprint)
			return error_new("%s has been overwritten since it was opened; start weft "
					 "view again",
					 original->file->path);
	return NULL;
}
