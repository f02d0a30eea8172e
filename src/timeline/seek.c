#include "timeline/seek.h"

enum {
	CHUNK_SIZE = 32 * 1024
};

/* The span of the wanted events before @before, or of the first batch that has any. */
static struct span read_span(struct cursor *cursor, const bool *wanted, int64_t before,
			     bool stop_at_first)
{
	struct batch *batch = batch_create(CHUNK_SIZE);
	struct span found = EMPTY_SPAN;

	for (bool more = true; more && (span_is_empty(found) || !stop_at_first);) {
		batch_reset(batch);
		more = cursor->read(cursor, batch) && batch->watermark < before;
		for (struct event *event = batch->events; event < batch->events + batch->count;
		     event++) {
			if (event->time >= before)
				more = false;
			else if (wanted[event->class->index])
				found = span_union(found,
						   (struct span){ event->time, event->time });
		}
	}
	batch_destroy(batch);
	cursor->close(cursor);
	return found;
}

int64_t stream_last_before(const struct source *source, uint32_t stream, const bool *wanted,
			   int64_t before)
{
	struct cursor_request request = { stream, before, wanted };

	for (;;) {
		struct cursor *cursor = source->open_cursor(source, &request);
		int64_t start = cursor->start;
		int64_t last = read_span(cursor, wanted, before, false).end;

		if (last != TIME_MIN || start == TIME_MIN || start >= request.begin)
			return last;
		/* Events with the very time of a seek point may lie before it. */
		before = start + 1;
		request.begin = start;
	}
}

static void find_own_span(struct track *track)
{
	const struct source *source = track->source;
	AUTO_FREE bool *wanted = xcalloc(source->classes.count, sizeof(*wanted));
	struct span span = EMPTY_SPAN;

	vector_for_each(class, &source->classes)
		wanted[(*class)->index] = (*class)->role == ROLE_EVENT;
	for (uint32_t stream = 0; stream < source->stream_count; stream++) {
		struct cursor_request request = { stream, TIME_MIN, wanted };
		struct span head =
			read_span(source->open_cursor(source, &request), wanted, TIME_MAX, true);

		if (span_is_empty(head))
			continue;
		span = span_union(span, head);
		span.end = max(span.end, stream_last_before(source, stream, wanted, TIME_MAX));
	}
	track->own_span.known = true;
	track->own_span.first = span.begin;
	track->own_span.last = span.end;
}

struct span track_span(struct track *track)
{
	if (!track->own_span.known)
		find_own_span(track);
	return (struct span){ track_to_timeline(track, track->own_span.first),
			      track_to_timeline(track, track->own_span.last) };
}

struct span timeline_span(struct timeline *timeline)
{
	struct span span = EMPTY_SPAN;

	vector_for_each(track, &timeline->tracks)
		span = span_union(span, track_span(track));
	return span;
}
