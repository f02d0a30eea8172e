/* How a live timeline grows. */
#include "timeline/live.h"

/* Another stream may still speak of a thread that has just ended. */
#define THREAD_AFTERLIFE NS_PER_SECOND

struct timeline *live_timeline_create(struct exchange *exchange, struct pool *pool,
				      const struct live_options *options)
{
	struct timeline *timeline = xcalloc(1, sizeof(*timeline));

	timeline->pool = pool;
	timeline->is_live = true;
	/* Everybody points at traces, so they must never move. */
	timeline->traces.items = xcalloc(MAX_LIVE_SOURCES, sizeof(struct trace));
	timeline->traces.capacity = MAX_LIVE_SOURCES;
	timeline->live = xmalloc(sizeof(*timeline->live));
	*timeline->live =
		(struct live){ timeline, exchange, *options, .time = TIME_MIN, .pause = TIME_MAX };
	return timeline;
}

void timeline_let_grow(struct timeline *timeline)
{
	timeline->live = xmalloc(sizeof(*timeline->live));
	*timeline->live = (struct live){ timeline, .time = TIME_MIN, .pause = TIME_MAX };
}

void live_destroy(struct live *live)
{
	if (!live)
		return;
	error_free(live->refusal);
	vector_free(&live->heap);
	free(live);
}

void timeline_listen(const struct timeline *timeline, struct timeline_listener *listener,
		     void (*on_classes)(struct timeline_listener *listener, size_t first_slot))
{
	listener->on_classes = on_classes;
	listener->slots_taken = timeline->slots.count;
	on_classes(listener, 0);
	if (!timeline->live)
		return;
	for (listener->link = &timeline->live->listeners; *listener->link;)
		listener->link = &(*listener->link)->next;
	*listener->link = listener;
}

void timeline_unlisten(struct timeline_listener *listener)
{
	if (!listener->link)
		return;
	*listener->link = listener->next;
	if (listener->next)
		listener->next->link = listener->link;
}

void live_notify(struct live *live)
{
	for (struct timeline_listener *listener = live->listeners; listener;
	     listener = listener->next) {
		listener->on_classes(listener, listener->slots_taken);
		listener->slots_taken = live->timeline->slots.count;
	}
}

static void tell(struct live *live, const struct note *note)
{
	live->was_damaged |= note->level == NOTE_DAMAGE;
	if (live->tell)
		live->tell(live->listener, note);
}

void live_tell(struct live *live, enum note_level level, const char *format, ...)
{
	AUTO_BUFFER message = { 0 };
	va_list arguments;

	va_start(arguments, format);
	buffer_vprintf(&message, format, arguments);
	va_end(arguments);
	tell(live, &(struct note){ level, buffer_text(&message) });
}

static void refuse(struct live *live, struct feed_source *source, struct error *error)
{
	source->is_refused = true;
	live_tell(live, NOTE_DAMAGE, "%s; its events are left out", error->message);
	error_free(error);
}

static void add_trace(struct live *live, struct feed_source *source)
{
	struct timeline *timeline = live->timeline;

	if (timeline->traces.count == MAX_LIVE_SOURCES) {
		refuse(live, source,
		       error_new("%s: at most %d sources can be watched at once",
				 source->source->path, MAX_LIVE_SOURCES));
		return;
	}
	struct trace *trace = timeline_add_trace(timeline, source->source);
	struct error *error = live->options.place(live->options.context, timeline, trace);

	trace->own_range.known = true;
	trace->own_range.first = TIME_MAX;
	trace->own_range.last = TIME_MIN;
	if (error) {
		clock_map_free(&trace->rate);
		timeline->traces.count--;
		refuse(live, source, error);
		return;
	}
	trace_lend_clock(trace);
	source->trace = trace;
}

/* Returns whether the timeline has grown. */
static bool take_up_source(struct live *live, struct feed_source *source)
{
	struct timeline *timeline = live->timeline;
	size_t count = source->source->classes.count;

	if (!source->trace && !source->is_refused)
		add_trace(live, source);
	if (source->is_refused || source->classes_taken == count)
		return false;
	if (timeline->slots.count + count - source->classes_taken > MAX_LIVE_CLASSES) {
		refuse(live, source,
		       error_new("%s: the live sources have more than %d kinds of event",
				 source->source->path, MAX_LIVE_CLASSES));
		return source->classes_taken == 0;
	}
	while (source->classes_taken < count)
		timeline_add_slot(timeline, source->trace,
				  source->source->classes.items[source->classes_taken++]);
	return true;
}

static void revisit(struct live *live, const struct thread_news *news)
{
	for (struct timeline_listener *listener = live->listeners; listener;
	     listener = listener->next)
		if (listener->revisit_thread && news->source->trace)
			listener->revisit_thread(listener, news->source->trace, news->tid);
}

static bool is_long_past(const struct thread_news *end)
{
	return end->source->is_refused ||
	       add_saturating(end->time, THREAD_AFTERLIFE) < end->source->merged;
}

static void take_up_threads(struct live *live)
{
	struct exchange *exchange = live->exchange;
	size_t kept = 0;

	vector_for_each(news, &exchange->changed_threads)
		revisit(live, news);
	exchange->changed_threads.count = 0;
	/* They are nearly in order, so the first tells when it pays to look at all. */
	if (!exchange->ended_threads.count ||
	    (!is_long_past(exchange->ended_threads.items) &&
	     exchange->ended_threads.count < exchange->ended_threads.capacity))
		return;
	vector_for_each(end, &exchange->ended_threads) {
		if (!is_long_past(end)) {
			exchange->ended_threads.items[kept++] = *end;
			continue;
		}
		exchange_forget_thread(end);
		revisit(live, end);
	}
	exchange->ended_threads.count = kept;
}

static void tell_of_dropped_notes(struct live *live, struct feed_link *link)
{
	live_tell(live, link->dropped_level == NOTE_DAMAGE ? NOTE_DAMAGE : NOTE_WARNING,
		  "%s: %zu message%s came too fast to be shown", link->feed->path,
		  link->dropped_notes, link->dropped_notes == 1 ? "" : "s");
	link->dropped_notes = 0;
	link->dropped_level = NOTE_INFO;
}

/* The failure of the only feed, before it gave anything, is the command's. */
static void take_up_failure(struct live *live, struct feed_link *link)
{
	if (live->exchange->links.count == 1 && !link_has_source(link)) {
		live->refusal = link->error;
	} else {
		live_tell(live, NOTE_DAMAGE, "%s", link->error->message);
		error_free(link->error);
	}
	link->error = NULL;
}

void live_take_up(struct live *live)
{
	struct exchange *exchange = live->exchange;
	bool has_grown = false;

	/* The first feed's source gives the timeline its clock, if it is not long in coming. */
	for (size_t i = 0; !live->timeline->traces.count && i < exchange->links.count; i++) {
		if (!exchange->links.items[i]->is_ready && exchange->waited < START_PATIENCE)
			break;
		vector_for_each(source, &exchange->sources)
			if ((*source)->link == exchange->links.items[i])
				has_grown |= take_up_source(live, *source);
	}
	vector_for_each(source, &exchange->sources)
		if (live->timeline->traces.count)
			has_grown |= take_up_source(live, *source);
	if (has_grown)
		live_notify(live);
	take_up_threads(live);
	vector_for_each(note, &exchange->notes) {
		tell(live, note);
		free((char *)note->message);
	}
	exchange->notes.count = 0;
	vector_for_each(link, &exchange->links) {
		if ((*link)->dropped_notes)
			tell_of_dropped_notes(live, *link);
		if ((*link)->error)
			take_up_failure(live, *link);
	}
	while (live->notes_told < live->timeline->notes.count)
		tell(live, &live->timeline->notes.items[live->notes_told++]);
}

struct error *live_await_start(struct live *live)
{
	for (;; exchange_wait(live->exchange, LIVE_TICK)) {
		live_take_up(live);
		live_survey(live);
		if (live_is_over(live) || (!range_is_empty(timeline_range(live->timeline)) &&
					   live_horizon(live) != TIME_MIN))
			break;
	}
	if (live->timeline->traces.count)
		return NULL;
	struct error *error = live->refusal ?: error_new("no live source gave anything");

	live->refusal = NULL;
	return error;
}
