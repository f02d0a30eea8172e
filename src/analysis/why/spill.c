#include "analysis/why/spill.h"

enum {
	LINK_UNIT = 8,
	TAIL_SIZE = 1 << 20,
	CACHED_PAGES = 1024,
	SPILL_PAGE_SIZE = 4096,
};

struct spill_page {
	uint64_t begin, size;
	char data[SPILL_PAGE_SIZE];
};

static uint64_t file_size(const struct spill *spill)
{
	return spill->file ? spill->file->size : 0;
}

static struct error *flush_tail(struct spill *spill)
{
	if (!spill->file) {
		TRY(file_create_temporary("the history of the window", &spill->file));
		spill->cache = xcalloc(CACHED_PAGES, sizeof(*spill->cache));
	}
	TRY(file_append(spill->file, spill->tail.data, spill->tail.size));
	spill->tail.size = 0;
	if (spill->file->size / LINK_UNIT > UINT32_MAX - TAIL_SIZE)
		return error_new(
			"the history of the window is over 32 GB; choose a shorter window");
	return NULL;
}

link_t spill_add(struct spill *spill, const void *record, size_t size)
{
	static const char padding[LINK_UNIT];

	if (unlikely(spill->tail.size >= TAIL_SIZE) && !spill->error)
		spill->error = flush_tail(spill);
	if (unlikely(spill->error))
		return NO_LINK;
	link_t link = (file_size(spill) + spill->tail.size) / LINK_UNIT + 1;

	buffer_add(&spill->tail, record, size);
	buffer_add(&spill->tail, padding, -size % LINK_UNIT);
	return link;
}

static const struct spill_page *load_page(struct spill *spill, uint64_t offset)
{
	struct spill_page *page = &spill->cache[offset / SPILL_PAGE_SIZE % CACHED_PAGES];

	if (offset - page->begin >= page->size) {
		page->begin = offset - offset % SPILL_PAGE_SIZE;
		page->size = file_read(spill->file, page->begin, page->data, SPILL_PAGE_SIZE);
	}
	return offset - page->begin < page->size ? page : NULL;
}

void spill_read(struct spill *spill, link_t link, void *record, size_t size)
{
	uint64_t offset = (link - 1ULL) * LINK_UNIT;

	if (link == NO_LINK || spill->error) {
		memset(record, 0, size);
		return;
	}
	if (offset >= file_size(spill)) {
		memcpy(record, spill->tail.data + (offset - file_size(spill)), size);
		return;
	}
	for (size_t done = 0, part; done < size; done += part) {
		const struct spill_page *page = load_page(spill, offset + done);

		if (!page) {
			spill->error = error_errno("cannot read %s back", spill->file->path);
			memset(record, 0, size);
			return;
		}
		size_t skipped = offset + done - page->begin;

		part = min(size - done, page->size - skipped);
		memcpy((char *)record + done, page->data + skipped, part);
	}
}

void spill_free(struct spill *spill)
{
	file_close(spill->file);
	buffer_free(&spill->tail);
	free(spill->cache);
	error_free(spill->error);
	*spill = (struct spill){ 0 };
}
