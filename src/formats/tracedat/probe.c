/* Reading ahead, for what the header does not say: how many events there are, and over what time.
 */
#include "formats/tracedat/recording.h"

#define BATCH_SIZE (32 << 10)

struct tracedat_probe recording_probe(const struct recording *recording, uint32_t stream,
				      int64_t begin, uint64_t enough)
{
	AUTO_FREE bool *all = xmalloc(recording->source.classes.count);
	struct cursor *cursor =
		recording_open_probe(recording, &(struct cursor_request){ stream, begin, all });
	struct batch *batch = batch_create(BATCH_SIZE);
	struct tracedat_probe probe = { .first = TIME_MAX, .last = TIME_MIN };

	memset(all, true, recording->source.classes.count);
	while (!probe.reached_end && probe.events < enough) {
		batch_reset(batch);
		probe.reached_end = !cursor->read(cursor, batch);
		for (const struct event *event = batch->events;
		     event < batch->events + batch->count; event++) {
			probe.met_damage |= event->class->role == ROLE_DAMAGE;
			if (event_is_gap(event))
				continue;
			probe.events++;
			probe.first = min(probe.first, event->time);
			probe.last = max(probe.last, event->time);
		}
	}
	probe.bytes = recording_bytes_read(cursor);
	batch_destroy(batch);
	cursor->close(cursor);
	return probe;
}

const struct recording_span *recording_find_span(const struct recording *recording)
{
	struct recording_span *span = recording->span;

	pthread_mutex_lock(&span->lock);
	if (!span->is_known) {
		span->is_known = true;
		span->begin = TIME_MAX;
		span->end = TIME_MIN;
		for (uint32_t i = 0; i < recording->source.stream_count; i++) {
			struct tracedat_probe head = recording_probe(recording, i, TIME_MIN, 1);
			struct tracedat_probe tail =
				recording_probe(recording, i, TIME_MAX, UINT64_MAX);

			/* The last page may have no sound record. */
			if (!tail.events && head.events)
				tail = recording_probe(recording, i, TIME_MIN, UINT64_MAX);
			span->begin = min(span->begin, head.first);
			span->end = max(span->end, tail.last);
		}
		if (span->begin > span->end)
			span->begin = span->end = 0;
	}
	pthread_mutex_unlock(&span->lock);
	return span;
}
