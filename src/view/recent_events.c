#include "view/recent_events.h"

enum {
	RECENT_PAGE_SIZE = 512 * 1024
};

/* The payload, the packet's context and the thread's name follow. */
struct recent_record {
	struct event event;
	struct view context;
	uint32_t comm_size;
	int32_t trace_pid;
};

static struct recent_page *page_for(struct event_ring *recent, size_t size)
{
	struct recent_page *page = &recent->pages[recent->newest % RECENT_PAGES];

	if (page->records.size && page->records.size + size >= RECENT_PAGE_SIZE) {
		page = &recent->pages[++recent->newest % RECENT_PAGES];
		page->records.size = 0;
	}
	if (!page->records.size) {
		page->times = EMPTY_RANGE;
		buffer_reserve(&page->records, RECENT_PAGE_SIZE);
	}
	return page;
}

void recent_add(struct event_ring *recent, const struct slice *slice)
{
	for (size_t i = 0; i < slice->count; i++) {
		const struct event *event = slice->events[i];
		struct recent_record record = { *event, event->batch->context,
						event->comm ? strlen(event->comm) + 1 : 0,
						event->batch->pid };
		struct recent_page *page =
			page_for(recent, sizeof(record) + event->size + record.context.room +
						 record.comm_size);

		page->times =
			range_union(page->times, (struct time_range){ event->time, event->time });
		buffer_add(&page->records, &record, sizeof(record));
		buffer_add(&page->records, event->data, event->size);
		buffer_add(&page->records, record.context.data, record.context.room);
		if (event->comm)
			buffer_add(&page->records, event->comm, record.comm_size);
	}
}

void recent_free(struct event_ring *recent)
{
	for (size_t i = 0; i < RECENT_PAGES; i++)
		buffer_free(&recent->pages[i].records);
}

/* Returns the next record. */
static const char *unpack(const char *at, struct event *event, struct batch *batch)
{
	struct recent_record record;

	memcpy(&record, at, sizeof(record));
	*event = record.event;
	event->batch = batch;
	event->data = (const uint8_t *)at + sizeof(record);
	batch->pid = record.trace_pid;
	batch->context = record.context;
	batch->context.data = event->data + event->size;
	at = (const char *)batch->context.data + batch->context.room;
	event->comm = record.comm_size ? at : NULL;
	return at + record.comm_size;
}

void recent_read(const struct event_ring *recent, struct time_range window,
		 bool (*take)(void *context, const struct event *event), void *context)
{
	struct batch batch = { 0 };
	struct event event;

	for (size_t i = 1; i <= RECENT_PAGES; i++) {
		const struct recent_page *page =
			&recent->pages[(recent->newest + i) % RECENT_PAGES];

		if (!page->records.size || range_is_empty(range_intersection(page->times, window)))
			continue;
		for (const char *at = page->records.data;
		     at < page->records.data + page->records.size;) {
			at = unpack(at, &event, &batch);
			if (event.time >= window.begin && event.time <= window.end &&
			    !take(context, &event))
				return;
		}
	}
}
