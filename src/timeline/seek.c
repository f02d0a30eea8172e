#include "timeline/seek.h"

enum {
	CHUNK_SIZE = 32 * 1024
};

static void note_gap(struct track *track, const struct event *gap)
{
	size_t index = (uint32_t)gap->cpu < MAX_CPUS ? gap->cpu + 1 : 0;

	while (track->last_gaps.count <= index)
		vector_push(&track->last_gaps, TIME_MIN);
	track->last_gaps.items[index] = max(track->last_gaps.items[index], gap->time);
}

/*
 * The span of the wanted events before @before. If @is_start, it stops after the first batch that
 * has any. What it comes across is noted in @track, unless that is NULL.
 */
static struct span read_span(struct cursor *cursor, const struct cursor_request *request,
			     int64_t before, struct track *track, bool is_start)
{
	struct batch *batch = batch_create(CHUNK_SIZE);
	struct span found = EMPTY_SPAN;

	for (bool more = true; more && (span_is_empty(found) || !is_start);) {
		batch_reset(batch);
		more = cursor->read(cursor, batch) && batch->watermark < before;
		for (struct event *event = batch->events; event < batch->events + batch->count;
		     event++) {
			more &= event->time < before;
			if (track && event_is_gap(event)) {
				if (!stream_is_userspace(track->source, request->stream))
					note_gap(track, event);
				continue;
			}
			if (event->time >= before || !request->wanted[event->class->index])
				continue;
			found = span_union(found, (struct span){ event->time, event->time });
			if (is_start)
				track_note_cpu_start(track, event);
		}
	}
	batch_destroy(batch);
	cursor->close(cursor);
	return found;
}

static int64_t find_last(const struct source *source, uint32_t stream, const bool *wanted,
			 int64_t before, struct track *track)
{
	struct cursor_request request = { stream, before, wanted };

	for (;;) {
		struct cursor *cursor = source->open_cursor(source, &request);
		int64_t start = cursor->start;
		int64_t last = read_span(cursor, &request, before, track, false).end;

		if (last != TIME_MIN || start == TIME_MIN || start >= request.begin)
			return last;
		/* Events with the very time of a seek point may lie before it. */
		before = start + 1;
		request.begin = start;
	}
}

int64_t stream_last_before(const struct source *source, uint32_t stream, const bool *wanted,
			   int64_t before)
{
	return find_last(source, stream, wanted, before, NULL);
}

bool source_has_any(const struct source *source, const bool *wanted)
{
	for (uint32_t stream = 0; stream < source->stream_count; stream++)
		if (stream_last_before(source, stream, wanted, TIME_MAX) != TIME_MIN)
			return true;
	return false;
}

static void find_own_span(struct track *track)
{
	const struct source *source = track->source;
	AUTO_FREE bool *wanted = xcalloc(source->classes.count, sizeof(*wanted));
	struct span span = EMPTY_SPAN;

	vector_for_each(class, &source->classes)
		wanted[(*class)->index] = (*class)->role != ROLE_INTERNAL;
	for (uint32_t stream = 0; stream < source->stream_count; stream++) {
		struct cursor_request request = { stream, TIME_MIN, wanted };
		struct span head = read_span(source->open_cursor(source, &request), &request,
					     TIME_MAX, track, true);

		if (span_is_empty(head))
			continue;
		span = span_union(span, head);
		span.end = max(span.end, find_last(source, stream, wanted, TIME_MAX, track));
	}
	if (source->recorded_until && !span_is_empty(span))
		span.end = max(span.end, source->recorded_until);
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
		if (!span_is_empty(track_span(track)))
			span = span_union(span, track_span(track));
	return span;
}

void timeline_show_progress(struct timeline *timeline, const char *work, struct span span,
			    int64_t time)
{
	if (!progress_is_due(timeline->progress))
		return;
	span = span_intersection(span, timeline_span(timeline));
	if (span.begin < span.end)
		progress_show(timeline->progress, work,
			      ((double)time - (double)span.begin) /
				      ((double)span.end - (double)span.begin));
}
