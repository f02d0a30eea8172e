/* The merge of a live timeline, and whom it waits for. */
#include "base/clock.h"
#include "timeline/live.h"

/* On top of two of a source's periods, for the network and a busy machine. */
#define PATIENCE_MARGIN NS_PER_SECOND
/* A source that keeps the others waiting for so many times its patience is behind, not slow. */
#define BEHIND_FACTOR 4

static int64_t patience(const struct live *live, const struct feed_source *source)
{
	return live->options.max_delay >= 0
		       ? live->options.max_delay
		       : add_saturating(add_saturating(source->period, source->period),
					PATIENCE_MARGIN);
}

static bool is_open(const struct feed_stream *stream)
{
	return !stream->has_ended && !stream->source->link->has_ended;
}

static void open_batch(const struct live *live, struct feed_stream *stream)
{
	struct trace *trace = stream->source->trace;
	struct batch *batch = stream->first;

	for (const struct event *event = batch->events; event < batch->events + batch->count;
	     event++)
		if (event->class->role == ROLE_EVENT)
			trace_note_cpu_start(trace, event);

	clock_map_apply_to_events(&trace->rate, batch->events, batch->count);
	clock_map_apply_to_events(&trace->map, batch->events, batch->count);
	stream->next = batch->events;
	stream->end = batch->events + batch->count;
	stream->opened_at = live->exchange->waited;
}

static bool has_fallen_silent(const struct live *live, const struct feed_stream *stream)
{
	const struct feed_source *source = stream->source;
	int64_t heard_at = stream->heard_at;

	if (source->link->feed->is_interleaved) {
		/* It keeps nobody else waiting, so giving up could only spoil its own order. */
		if (live->exchange->links.count == 1)
			return false;
		heard_at = max(heard_at, source->heard_at);
	}
	return live->exchange->waited - heard_at > patience(live, source);
}

/* What a source's streams come to. */
struct survey {
	int64_t promised; /* By all that are awaited, in its own time. */
	int64_t earliest; /* Of the queued events, on the timeline. */
	size_t count, silent;
};

static void survey_stream(struct live *live, struct feed_stream *stream, struct survey *survey)
{
	survey->count++;
	if (stream->first && !stream->next)
		open_batch(live, stream);
	if (stream->first)
		survey->earliest = min(survey->earliest, stream->next->time);
	if (!is_open(stream))
		return;
	stream->is_silent |= !stream->first && has_fallen_silent(live, stream);
	if (stream->is_silent)
		survey->silent++;
	else
		survey->promised = min(survey->promised, stream->promised);
}

static void name_if_silent(struct live *live, struct feed_source *source,
			   const struct survey *survey)
{
	bool is_alone = live->timeline->traces.count == 1 && survey->silent == survey->count;
	char length[UNIT_TEXT_SIZE];

	if (survey->silent && !is_alone && !source->is_named_silent) {
		live_tell(live, NOTE_WARNING, "%s: %s for %s; going on without it",
			  source->source->path,
			  survey->silent == survey->count ? "silent" : "a stream has been silent",
			  format_duration(length, patience(live, source)));
		source->is_named_silent = true;
	} else if (!survey->silent && source->is_named_silent && source->horizon >= live->time) {
		if (survey->count)
			live_tell(live, NOTE_INFO, "%s: it is heard again", source->source->path);
		source->is_named_silent = false;
	}
}

/* Returns whether the trace has begun or ended. */
static bool update_span(struct feed_source *source, const struct survey *survey)
{
	struct trace *trace = source->trace;
	int64_t begin = min(source->horizon, survey->earliest);

	if (trace->own_range.first == TIME_MAX && begin != TIME_MIN && begin != TIME_MAX) {
		trace->own_range.first = trace_from_timeline(trace, begin);
		trace->own_range.last = TIME_MAX;
		return true;
	}
	if (trace->own_range.last != TIME_MAX || survey->count || !source->link->has_ended)
		return false;
	trace->own_range.last =
		max(trace_from_timeline(trace, source->latest), trace->own_range.first);
	if (trace->source->recorded_until)
		trace->own_range.last = max(trace->own_range.last, trace->source->recorded_until);
	return true;
}

static bool survey_source(struct live *live, struct feed_source *source)
{
	struct survey survey = { TIME_MAX, TIME_MAX };

	vector_for_each(stream, &source->streams) {
		while (*stream && source->is_refused && (*stream)->first)
			exchange_recycle(live->exchange, exchange_take(*stream));
		if (*stream && !(*stream)->first && !is_open(*stream)) {
			free(*stream);
			*stream = NULL;
		}
		if (*stream && source->trace && !source->is_refused)
			survey_stream(live, *stream, &survey);
	}
	if (!source->trace || source->is_refused) {
		source->horizon = source->is_refused ? TIME_MAX : TIME_MIN;
		return false;
	}
	source->horizon = survey.promised == TIME_MIN || survey.promised == TIME_MAX
				  ? survey.promised
				  : trace_to_timeline(source->trace, survey.promised);
	source->is_behind &= source->horizon < live->time;
	name_if_silent(live, source, &survey);
	return update_span(source, &survey);
}

static bool is_awaited(struct live *live, struct feed_link *link)
{
	if (link->is_ready)
		return false;
	if (live->exchange->waited < START_PATIENCE || !live->timeline->traces.count)
		return true;
	if (live->exchange->links.count > 1)
		live_tell(live, NOTE_WARNING, "%s: nothing has come yet; going on without it",
			  link->feed->path);
	link->is_ready = true;
	return false;
}

int64_t live_horizon(struct live *live)
{
	int64_t horizon = TIME_MAX;

	vector_for_each(link, &live->exchange->links)
		if (is_awaited(live, *link))
			horizon = TIME_MIN;
	vector_for_each(source, &live->exchange->sources)
		if (!(*source)->is_behind)
			horizon = min(horizon, (*source)->horizon);
	return horizon;
}

bool trace_is_heard_at(const struct trace *trace, int64_t time)
{
	const struct feed_source *source = trace->source->live;

	return !source || source->latest >= time ||
	       (source->horizon >= time && source->horizon != TIME_MAX);
}

void live_survey(struct live *live)
{
	bool has_changed = false;

	vector_for_each(source, &live->exchange->sources)
		has_changed |= survey_source(live, *source);
	if (has_changed)
		live_notify(live);
}

bool live_is_over(const struct live *live)
{
	vector_for_each(link, &live->exchange->links)
		if (!(*link)->has_ended)
			return false;
	vector_for_each(source, &live->exchange->sources)
		vector_for_each(stream, &(*source)->streams)
			if (*stream)
				return false;
	return true;
}

/* @held has waited for long. A clock that is an hour slow must not hold it for an hour. */
static void leave_behind(struct live *live, const struct feed_stream *held)
{
	char lag[UNIT_TEXT_SIZE];

	vector_for_each(each, &live->exchange->sources) {
		struct feed_source *source = *each;

		if (source == held->source || source->is_behind || source->horizon == TIME_MIN ||
		    source->horizon >= held->next->time ||
		    (live->exchange->waited - held->opened_at) / BEHIND_FACTOR <=
			    max(patience(live, source), PATIENCE_MARGIN))
			continue;
		source->is_behind = true;
		live_tell(
			live, NOTE_WARNING,
			"%s: it is %s behind %s, and is no longer waited for; if its clock is wrong, give --offset",
			source->source->path,
			format_duration(lag,
					subtract_saturating(held->next->time, source->horizon)),
			held->source->source->path);
	}
}

static inline bool comes_first(const struct feed_stream *a, const struct feed_stream *b)
{
	if (a->next->time != b->next->time)
		return a->next->time < b->next->time;
	return a->source != b->source ? a->source->trace < b->source->trace : a->index < b->index;
}

static void sift_down(struct feed_stream **heap, size_t count, size_t at)
{
	struct feed_stream *stream = heap[at];

	for (size_t child = 2 * at + 1; child < count; child = 2 * at + 1) {
		child += child + 1 < count && comes_first(heap[child + 1], heap[child]);
		if (!comes_first(heap[child], stream))
			break;
		heap[at] = heap[child];
		at = child;
	}
	heap[at] = stream;
}

static bool may_go(const struct feed_stream *stream, int64_t limit)
{
	return stream->first && stream->next->time <= min(limit, stream->source->horizon);
}

static void fill_heap(struct live *live, int64_t limit)
{
	live->heap.count = 0;
	vector_for_each(source, &live->exchange->sources) {
		vector_for_each(stream, &(*source)->streams) {
			if (!*stream || !(*stream)->next)
				continue;
			if (may_go(*stream, limit))
				vector_push(&live->heap, *stream);
			else
				leave_behind(live, *stream);
		}
	}
	for (size_t at = live->heap.count / 2; at--;)
		sift_down(live->heap.items, live->heap.count, at);
}

static void take_event(struct live *live, struct feed_stream *stream, struct slice *slice)
{
	struct feed_source *source = stream->source;
	struct event *event = slice->events[slice->count++] = stream->next++;

	if (likely(event->time >= live->time))
		live->time = event->time;
	else
		source->late_events += event->class->role == ROLE_EVENT;
	if (event->class->role != ROLE_INTERNAL)
		source->latest = max(source->latest, event->time);
	if (likely(stream->next < stream->end))
		return;
	struct batch *batch = exchange_take(stream);

	batch->next = slice->finished;
	slice->finished = batch;
	if (stream->first)
		open_batch(live, stream);
}

static void merge(struct live *live, int64_t limit, struct slice *slice)
{
	fill_heap(live, limit);
	struct feed_stream **heap = live->heap.items;
	size_t count = live->heap.count;

	while (count && slice->count < SLICE_SIZE) {
		take_event(live, heap[0], slice);
		if (!may_go(heap[0], limit))
			heap[0] = heap[--count];
		if (count > 1)
			sift_down(heap, count, 0);
	}
	live->events += slice->count;
}

/* Tells the sources how far their thread records are still needed. */
static void note_progress(struct live *live)
{
	vector_for_each(source, &live->exchange->sources)
		if ((*source)->trace && live->time != TIME_MIN)
			(*source)->merged = trace_from_timeline(
				(*source)->trace, min(live->time, (*source)->horizon));
}

int64_t live_quiet_until(struct live *live)
{
	int64_t until = live_horizon(live);

	vector_for_each(source, &live->exchange->sources)
		vector_for_each(stream, &(*source)->streams)
			if (*stream && (*stream)->next)
				until = min(until, (*stream)->next->time);
	/* With no stream to promise anything, only an event shows that time has passed. */
	return until == TIME_MAX ? TIME_MIN : until;
}

bool live_next(struct live *live, int64_t end, struct slice *slice)
{
	int64_t deadline = clock_now(CLOCK_MONOTONIC) + LIVE_TICK;

	slice->count = 0;
	slice->finished = NULL;
	note_progress(live);
	exchange_yield(live->exchange);
	for (int64_t left = LIVE_TICK;; exchange_wait(live->exchange, left)) {
		live_take_up(live);
		live_survey(live);
		if (live_is_over(live) || live->time > end)
			return false;
		int64_t stop = min(end, live->pause - 1);

		merge(live, min(live_horizon(live), stop), slice);
		live->time = max(live->time, min(live_quiet_until(live), add_saturating(stop, 1)));
		left = deadline - clock_now(CLOCK_MONOTONIC);
		if (slice->count || live->time > stop || left <= 0)
			return true;
	}
}

void live_release(struct live *live, struct slice *slice)
{
	while (slice->finished) {
		struct batch *batch = slice->finished;

		slice->finished = batch->next;
		exchange_recycle(live->exchange, batch);
	}
}
