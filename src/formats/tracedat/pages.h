/* The pages of one CPU's ring buffer, in order, whether or not they are compressed. */
#pragma once

#include <pthread.h>

#include "formats/tracedat/container.h"

/* This many bytes may be read past a page. */
#define PAGE_SLACK 8
#define CUT_SHORT "the file ends within a CPU's events"

/* Where the chunks of compressed pages start. Only seeking needs it, so the first seek makes it. */
struct chunk_index {
	pthread_mutex_t lock;
	VECTOR(uint64_t) offsets;
};

struct page_reader {
	struct container *container;
	const struct tracedat_instance *instance;
	const struct cpu_data *data;
	uint64_t next; /* The offset of what follows the window. */
	struct buffer window;
	uint64_t window_offset;
	size_t position; /* Of the next page in the window. */
};

struct ring_page {
	uint64_t offset; /* In the file; of its chunk if it is compressed. */
	uint64_t time;	 /* In the ring buffer's clock. */
	const uint8_t *records;
	uint32_t size;
	bool follows_loss;
	uint64_t lost; /* 0 if the kernel had no room to say. */
};

enum page_status {
	PAGE_READ,
	PAGE_SPOILED, /* Only page.offset is set. Reading can go on. */
	PAGE_NONE,
};

/*
 * A page lasts until the next call. @fault is set to a clause on what is corrupt. Plain pages are
 * fetched about @read_size bytes at a time.
 */
enum page_status pages_next(struct page_reader *reader, size_t read_size, struct ring_page *page,
			    const char **fault);
/* Goes to the last page or chunk that starts before @time, and returns when; else TIME_MIN. */
int64_t pages_seek(struct page_reader *reader, struct chunk_index *index, int64_t time);
