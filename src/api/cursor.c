/* A pass, one event at a time, with each event's locator. */
#include "api/options.h"

struct stream_place {
	struct numbering numbering;
	int64_t latest;
};

struct weft_cursor {
	struct weft_timeline *timeline;
	int64_t begin;
	struct selected selected;
	struct time_range window;
	bool has_locators; /* They count every event, so none may be stepped over. */
	struct run *run;   /* Opened by the first read, so that a seek before it wastes nothing. */
	bool is_over;
	struct stream_place *places; /* By stream. */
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
	struct error *error = selected_open(&cursor->selected, timeline, selection);

	cursor->timeline = timeline;
	cursor->begin = TIME_MIN;
	cursor->window = cursor->selected.query.window;
	cursor->has_locators = !selection;
	cursor->places = xcalloc(timeline->stream_count, sizeof(*cursor->places));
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
		numbering_enter(&cursor->places[stream].numbering, scheme, stream, TIME_MIN);
		cursor->places[stream].latest = TIME_MIN;
		lateness = max(lateness, cursor->timeline->lateness[stream]);
	}
	return subtract_saturating(begin, lateness);
}

static void start_pass(struct weft_cursor *cursor)
{
	struct query *query = &cursor->selected.query;
	struct run_request request = { .gives_events = true,
				       .gives_gaps = true,
				       .gives_threads = true };

	query->window.begin = cursor->has_locators ? start_numbering(cursor)
						   : max(cursor->begin, cursor->window.begin);
	cursor->run = run_open(query, &request);
	/* The window has said where to start. It must not hide a late event, which has a rank. */
	if (cursor->has_locators)
		query->window = ALL_TIME;
}

static void stop_pass(struct weft_cursor *cursor)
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
	stop_pass(cursor);
	selected_close(&cursor->selected);
	free(cursor->places);
	free(cursor);
}

void weft_cursor_seek(struct weft_cursor *cursor, int64_t time)
{
	stop_pass(cursor);
	cursor->begin = time;
	cursor->is_over = false;
}

static void note_what_was_met(const struct query *query)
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
		start_pass(cursor);
	cursor->next = 0;
	cursor->is_over = !run_next(cursor->run, &cursor->slice);
	if (cursor->is_over) {
		stop_pass(cursor);
		if (cursor->begin == TIME_MIN)
			note_what_was_met(&cursor->selected.query);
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
	struct stream_place *place = &cursor->places[stream];

	if (likely(event->time >= place->latest))
		place->latest = event->time;
	else
		timeline->lateness[stream] = max(timeline->lateness[stream],
						 subtract_saturating(place->latest, event->time));
	return (struct weft_event){ event, class,
				    numbering_take(&place->numbering, &timeline->scheme, stream,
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
