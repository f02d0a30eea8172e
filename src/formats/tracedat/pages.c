#include "formats/tracedat/pages.h"

/* A page is its time, a long called "commit", and then records. */
#define COMMIT_SIZE_MASK ((1U << 27) - 1)
#define COMMIT_COUNT_FOLLOWS (1U << 30)
#define COMMIT_FOLLOWS_LOSS (1U << 31)

static uint64_t readable_end(const struct page_reader *reader)
{
	return min(reader->data->end, reader->container->file->size);
}

/* Moves reader->next past the chunk that starts there. Returns what is wrong, or NULL. */
static const char *step_over_chunk(struct page_reader *reader, struct compressed_block *block)
{
	struct container *container = reader->container;
	uint64_t offset = reader->next, end = readable_end(reader);

	reader->next = reader->data->end;
	if (offset >= end || !block_read_header(container->file, container->swapped, offset, block))
		return CUT_SHORT;
	if (block_is_plausible(*block, chunk_limit(reader->instance->page_size)) &&
	    block_end(*block) <= reader->data->end) {
		if (block_end(*block) > end)
			return CUT_SHORT;
		reader->next = block_end(*block);
		return NULL;
	}
	reader->next = block_find_next(&container->compression, container->file, offset, end);
	return "a chunk of compressed pages has impossible sizes";
}

static const char *load_chunk(struct page_reader *reader)
{
	struct container *container = reader->container;
	struct compressed_block block;
	const char *fault = step_over_chunk(reader, &block);

	if (fault || !block_load(&container->compression, container->file, block, &reader->window))
		return fault;
	/* The size may be the corrupt part, so search for the next chunk. */
	reader->next = block_find_next(&container->compression, container->file, block.offset,
				       readable_end(reader));
	return "a chunk of pages cannot be decompressed";
}

static const char *load_pages(struct page_reader *reader, size_t read_size)
{
	const uint64_t page_size = reader->instance->page_size, end = readable_end(reader);
	uint64_t size = max(read_size - read_size % page_size, page_size);

	if (reader->next < end) {
		size = min(size, end - reader->next);
		reader->window.size = file_read(reader->container->file, reader->next,
						buffer_reserve(&reader->window, size), size);
	}
	if (!reader->window.size) {
		reader->next = reader->data->end;
		return CUT_SHORT;
	}
	reader->next += reader->window.size;
	return NULL;
}

static const char *load_window(struct page_reader *reader, size_t read_size)
{
	reader->window_offset = min(reader->next, reader->container->file->size);
	reader->window.size = reader->position = 0;
	const char *fault =
		reader->instance->compressed ? load_chunk(reader) : load_pages(reader, read_size);

	memset(buffer_reserve(&reader->window, PAGE_SLACK), 0, PAGE_SLACK);
	return fault;
}

static bool is_at_end(const struct page_reader *reader)
{
	/* Some versions of trace-cmd count the number before the chunks in their size. */
	uint64_t leftover = reader->instance->compressed ? sizeof(uint32_t) : 0;

	return reader->next >= reader->data->end || reader->data->end - reader->next <= leftover;
}

/* @data is less than a page only where the file is cut. */
static const char *parse_page(const struct page_reader *reader, struct bytes data,
			      struct ring_page *page)
{
	const uint8_t long_size = reader->container->long_size;

	page->time = bytes_u64(&data);
	uint32_t commit = bytes_word(&data, long_size), size = commit & COMMIT_SIZE_MASK;

	if (!page->time && !commit && data.size >= sizeof(page->time) + long_size)
		return "a page has been overwritten with zeros";
	if (size > reader->instance->page_size - data.position)
		return "a page says that it holds more than it can";
	page->size = min((size_t)size, bytes_left(&data));
	page->records = bytes_take(&data, page->size);
	page->follows_loss = commit & COMMIT_FOLLOWS_LOSS;
	page->lost = commit & COMMIT_COUNT_FOLLOWS ? bytes_word(&data, long_size) : 0;
	if (page->size < size && reader->data->end <= reader->container->file->size)
		return "a CPU's data ends within a page";
	return NULL;
}

enum page_status pages_next(struct page_reader *reader, size_t read_size, struct ring_page *page,
			    const char **fault)
{
	while (reader->position == reader->window.size) {
		if (is_at_end(reader))
			return PAGE_NONE;
		*fault = load_window(reader, read_size);
		page->offset = reader->window_offset;
		if (*fault)
			return PAGE_SPOILED;
	}
	struct bytes data = {
		.data = (const uint8_t *)reader->window.data + reader->position,
		.size = min(reader->window.size - reader->position,
			    (size_t)reader->instance->page_size),
		.swapped = reader->container->swapped,
	};

	page->offset =
		reader->window_offset + (reader->instance->compressed ? 0 : reader->position);
	reader->position += data.size;
	*fault = parse_page(reader, data, page);
	return *fault ? PAGE_SPOILED : PAGE_READ;
}

static void move_to(struct page_reader *reader, uint64_t offset)
{
	reader->next = offset;
	reader->window.size = reader->position = 0;
}

static void index_chunks(struct page_reader *reader, struct chunk_index *index)
{
	struct compressed_block block;

	pthread_mutex_lock(&index->lock);
	if (!index->offsets.count)
		for (move_to(reader, reader->data->offset); !is_at_end(reader);)
			if (!step_over_chunk(reader, &block))
				vector_push(&index->offsets, block.offset);
	pthread_mutex_unlock(&index->lock);
}

/* Returns the time of the page at @offset. If unreadable, TIME_MAX sends a search earlier. */
static int64_t time_at(struct page_reader *reader, uint64_t offset)
{
	const char *fault;
	struct ring_page page;

	move_to(reader, offset);
	if (pages_next(reader, 0, &page, &fault) != PAGE_READ || !page.size)
		return TIME_MAX;
	return timing_convert(&reader->container->timing, reader->data->cpu, page.time);
}

int64_t pages_seek(struct page_reader *reader, struct chunk_index *index, int64_t time)
{
	const uint64_t first = reader->data->offset, page_size = reader->instance->page_size;
	uint64_t low = 0, high = (max(readable_end(reader), first) - first) / page_size;
	uint64_t found = first;
	int64_t found_time = TIME_MIN;

	if (time == TIME_MIN) {
		high = 0;
	} else if (reader->instance->compressed) {
		index_chunks(reader, index);
		high = index->offsets.count;
	}
	while (low + 1 < high) {
		uint64_t middle = low + (high - low) / 2;
		uint64_t offset = reader->instance->compressed ? index->offsets.items[middle]
							       : first + middle * page_size;
		int64_t start = time_at(reader, offset);

		if (start < time) {
			low = middle;
			found = offset;
			found_time = start;
		} else {
			high = middle;
		}
	}
	move_to(reader, found);
	return found_time;
}
