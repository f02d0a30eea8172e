/*
 * From a locator back to its event.
 *
 * A viewer asks for neighbouring rows, which hop between streams and move slowly along each. So
 * each stream keeps its reader, and the last few batches that it filled.
 */
#include "api/handles.h"

enum {
	CHUNK_SIZE = 16 * 1024,
	/* Shared among the streams. A page takes up to seven times its chunk. */
	PAGE_BUDGET = 128,
	FEWEST_PAGES = 2,
};

struct located_event {
	uint64_t locator;
	struct event *event;
};

struct api_page {
	struct batch *batch;
	VECTOR(struct located_event) events;
};

struct api_reader {
	const struct trace *trace;
	uint32_t index;	 /* Of the stream, in its source. */
	uint64_t stream; /* The same, among all. */
	struct cursor *cursor;
	bool more;
	int64_t own_time; /* Of the last event that was read. */
	uint64_t first;	  /* Lower numbers are wrong, since reading began in their bucket. */
	struct numbering numbering;
	VECTOR(struct api_page) pages; /* A ring. */
	size_t newest;
};

struct fetcher {
	const struct weft_timeline *timeline;
	VECTOR(struct api_reader) readers; /* By stream. */
	size_t pages_each;
	bool *wanted; /* By slot. */
	struct weft_event event;
};

static struct fetcher *fetcher_create(const struct weft_timeline *timeline)
{
	struct fetcher *fetcher = xcalloc(1, sizeof(*fetcher));

	fetcher->timeline = timeline;
	fetcher->pages_each = max(PAGE_BUDGET / timeline->stream_count, (uint64_t)FEWEST_PAGES);
	fetcher->wanted = xcalloc(timeline->inputs.timeline->slots.count, sizeof(bool));
	vector_for_each(class, &timeline->classes)
		fetcher->wanted[class->class->slot] = true;
	vector_for_each(source, &timeline->sources)
		for (uint32_t i = 0; i < source->trace->source->stream_count; i++)
			vector_push(
				&fetcher->readers,
				(struct api_reader){ source->trace, i, source->first_stream + i });
	return fetcher;
}

void fetcher_destroy(struct fetcher *fetcher)
{
	if (!fetcher)
		return;
	vector_for_each(reader, &fetcher->readers) {
		if (reader->cursor)
			reader->cursor->close(reader->cursor);
		vector_for_each(page, &reader->pages) {
			batch_destroy(page->batch);
			vector_free(&page->events);
		}
		vector_free(&reader->pages);
	}
	vector_free(&fetcher->readers);
	free(fetcher->wanted);
	free(fetcher);
}

static struct event *find_in_page(const struct api_page *page, uint64_t sought)
{
	if (!page->events.count || sought < page->events.items[0].locator ||
	    sought > vector_last(&page->events)->locator)
		return NULL;
	const struct located_event *found =
		&page->events.items[vector_count_below(&page->events, locator, sought)];

	return found->locator == sought ? found->event : NULL;
}

static struct api_page *take_oldest_page(const struct fetcher *fetcher, struct api_reader *reader)
{
	if (reader->pages.count < fetcher->pages_each) {
		reader->newest = reader->pages.count;
		vector_add(&reader->pages)->batch = batch_create(CHUNK_SIZE);
	} else {
		reader->newest = reader->newest + 1 < reader->pages.count ? reader->newest + 1 : 0;
	}
	return &reader->pages.items[reader->newest];
}

static const struct api_page *read_page(const struct fetcher *fetcher, struct api_reader *reader)
{
	struct api_page *page = take_oldest_page(fetcher, reader);
	struct batch *batch = page->batch;

	page->events.count = 0;
	batch_reset(batch);
	batch->stream = reader->index;
	reader->more = reader->cursor->read(reader->cursor, batch);
	if (batch->count)
		reader->own_time = batch->events[batch->count - 1].time;
	clock_map_apply_to_events(&reader->trace->rate, batch->events, batch->count);
	clock_map_apply_to_events(&reader->trace->map, batch->events, batch->count);
	for (struct event *event = batch->events; event < batch->events + batch->count; event++) {
		if (!class_is_numbered(event->class))
			continue;
		uint64_t locator = numbering_take(&reader->numbering, &fetcher->timeline->scheme,
						  reader->stream, event->time);

		if (locator >= reader->first)
			vector_push(&page->events, (struct located_event){ locator, event });
	}
	return page;
}

/*
 * The lowest locator that the reader will get right: it must have read that bucket from its start.
 */
static uint64_t first_sure_locator(const struct fetcher *fetcher, const struct api_reader *reader,
				   int64_t begin)
{
	const struct weft_timeline *timeline = fetcher->timeline;
	int64_t start = trace_to_timeline(reader->trace, reader->cursor->start);
	struct numbering partial;

	if (start == TIME_MIN)
		return 0;
	numbering_enter(&partial, &timeline->scheme, reader->stream,
			add_saturating(start, timeline->lateness[reader->stream]));
	return locator_at(&timeline->scheme, reader->stream,
			  min(begin, add_saturating(partial.bucket_end, 1)));
}

/*
 * Seeks, unless the reader is already before the event and no further from it than a seek would be.
 */
static void seek_before(const struct fetcher *fetcher, struct api_reader *reader, uint64_t locator)
{
	const struct weft_timeline *timeline = fetcher->timeline;
	const struct trace *trace = reader->trace;
	int64_t begin = locator_begin(&timeline->scheme, locator);
	int64_t seek_time = subtract_saturating(begin, timeline->lateness[reader->stream]);
	struct cursor_request request = { reader->index, trace_from_timeline(trace, seek_time),
					  fetcher->wanted + trace->first_slot };
	struct cursor *fresh = trace->source->open_cursor(trace->source, &request);

	if (reader->cursor && max(reader->first, reader->numbering.next) <= locator &&
	    fresh->start <= reader->own_time) {
		fresh->close(fresh);
		return;
	}
	if (reader->cursor)
		reader->cursor->close(reader->cursor);
	reader->cursor = fresh;
	reader->more = true;
	reader->own_time = TIME_MIN;
	reader->first = first_sure_locator(fetcher, reader, begin);
	numbering_enter(&reader->numbering, &timeline->scheme, reader->stream, TIME_MIN);
}

static struct event *find_event(const struct fetcher *fetcher, struct api_reader *reader,
				uint64_t locator)
{
	struct event *event = NULL;

	for (size_t age = 0, count = reader->pages.count; !event && age < count; age++)
		event = find_in_page(&reader->pages.items[(reader->newest + count - age) % count],
				     locator);
	if (!event)
		seek_before(fetcher, reader, locator);
	while (!event && reader->more && reader->numbering.next <= locator)
		event = find_in_page(read_page(fetcher, reader), locator);
	return event;
}

const struct weft_event *weft_timeline_fetch(struct weft_timeline *timeline, uint64_t locator)
{
	uint64_t stream = locator_stream(&timeline->scheme, locator);

	if (stream >= timeline->stream_count)
		return NULL;
	struct fetcher *fetcher = timeline->fetcher ?: fetcher_create(timeline);
	struct event *event = find_event(fetcher, &fetcher->readers.items[stream], locator);

	timeline->fetcher = fetcher;
	if (!event)
		return NULL;
	const struct binding *binding = event_binding(timeline->inputs.vocabulary, event);

	if (event->tid == NO_ID && binding->kind == KIND_SWITCH)
		event->tid = (int32_t)operand_or(binding, event, OPERAND_TID, NO_ID);
	else if (event->tid == NO_ID)
		event->tid = (int32_t)context_or(binding, event, CONTEXT_TID, NO_ID);
	fetcher->event =
		(struct weft_event){ event, timeline->class_of_slot[event->class->slot], locator };
	return &fetcher->event;
}
