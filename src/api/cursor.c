/* A run, read one event at a time, with each event's locator. */
#include "api/options.h"

struct stream_numbering {
	struct numbering numbering;
	int64_t latest;
};

struct weft_cursor {
	struct weft_timeline *timeline;
	int64_t begin;
	struct api_query api_query;
	struct time_range window;
	bool has_locators; /* Locators count every event, so a selection rules them out. */
	struct run *run;   /* Opened by the first read, so that a seek before it wastes nothing. */
	bool is_over;
	struct stream_numbering *streams; /* By stream. */
	struct weft_event event;
	size_t next; /* In the slice. */
	struct slice slice;
};

struct weft_error *weft_cursor_open(struct weft_timeline *timeline,
				    const struct weft_selection *selection,
				    struct weft_cursor **opened)
{
	USE_C_LOCALE;
	struct weft_cursor *cursor = xcalloc(1, sizeof(*cursor));
	struct error *error = api_query_open(&cursor->api_query, timeline, selection);

	cursor->timeline = timeline;
	cursor->begin = TIME_MIN;
	cursor->window = cursor->api_query.query.window;
	cursor->has_locators = !selection;
	cursor->streams = xcalloc(timeline->stream_count, sizeof(*cursor->streams));
	*opened = error ? NULL : cursor;
	if (error)
		weft_cursor_close(cursor);
	return publish_error(error);
}

/* Returns the time from which to read, for the numbers to be right at the cursor's begin. */
static int64_t start_numbering(struct weft_cursor *cursor)
{
	const struct locator_scheme *scheme = &cursor->timeline->scheme;
	int64_t begin = locator_begin(scheme, locator_at(scheme, 0, cursor->begin)), lateness = 0;

	for (uint64_t stream = 0; stream < cursor->timeline->stream_count; stream++) {
		numbering_enter(&cursor->streams[stream].numbering, scheme, stream, TIME_MIN);
		cursor->streams[stream].latest = TIME_MIN;
		lateness = max(lateness, cursor->timeline->lateness[stream]);
	}
	return subtract_saturating(begin, lateness);
}

static void start_run(struct weft_cursor *cursor)
{
	struct query *query = &cursor->api_query.query;
	struct run_request request = { .gives_events = true,
				       .gives_gaps = true,
				       .gives_threads = true };

	query->window.begin = cursor->has_locators ? start_numbering(cursor)
						   : max(cursor->begin, cursor->window.begin);
	cursor->run = run_open(query, &request);
	/*
	 * The window only chose where to seek. An event whose time steps back must still be
	 * numbered.
	 */
	if (cursor->has_locators)
		query->window = ALL_TIME;
}

static void stop_run(struct weft_cursor *cursor)
{
	if (!cursor->run)
		return;
	run_release(cursor->run, &cursor->slice);
	run_close(cursor->run);
	cursor->run = NULL;
	cursor->next = cursor->slice.count = 0;
}

void weft_cursor_close(struct weft_cursor *cursor)
{
	if (!cursor)
		return;
	stop_run(cursor);
	api_query_close(&cursor->api_query);
	free(cursor->streams);
	free(cursor);
}

void weft_cursor_seek(struct weft_cursor *cursor, int64_t time)
{
	stop_run(cursor);
	cursor->begin = time;
	cursor->is_over = false;
}

static void note_warnings(const struct query *query)
{
	struct error *doubt = filter_check_subjects(query->filter);

	if (doubt)
		timeline_note(query->timeline, NOTE_WARNING, "%s", doubt->message);
	error_free(doubt);
	note_losses(query);
}

static bool next_slice(struct weft_cursor *cursor)
{
	USE_C_LOCALE;

	if (cursor->is_over)
		return false;
	if (cursor->run)
		run_release(cursor->run, &cursor->slice);
	else
		start_run(cursor);
	cursor->next = 0;
	cursor->is_over = !run_next(cursor->run, &cursor->slice);
	if (cursor->is_over) {
		stop_run(cursor);
		if (cursor->begin == TIME_MIN)
			note_warnings(&cursor->api_query.query);
	}
	return !cursor->is_over;
}

static struct weft_event locate(struct weft_cursor *cursor, const struct event *event)
{
	struct weft_timeline *timeline = cursor->timeline;
	const struct weft_class *class = timeline->class_of_slot[event->class->slot];

	if (!cursor->has_locators)
		return (struct weft_event){ event, class, WEFT_NO_LOCATOR };
	uint64_t stream = class->source->first_stream + event->batch->stream;
	struct stream_numbering *numbered = &cursor->streams[stream];

	if (likely(event->time >= numbered->latest))
		numbered->latest = event->time;
	else
		timeline->lateness[stream] =
			max(timeline->lateness[stream],
			    subtract_saturating(numbered->latest, event->time));
	return (struct weft_event){ event, class,
				    numbering_take(&numbered->numbering, &timeline->scheme, stream,
						   event->time) };
}

static int64_t end_of(const struct event *event)
{
	return event_is_gap(event) ? event_gap(event).end : event->time;
}

const struct weft_event *weft_cursor_next(struct weft_cursor *cursor)
{
	do {
		while (unlikely(cursor->next == cursor->slice.count))
			if (!next_slice(cursor))
				return NULL;
		cursor->event = locate(cursor, cursor->slice.events[cursor->next++]);
	} while (unlikely(end_of(cursor->event.event) < cursor->begin));
	return &cursor->event;
}
