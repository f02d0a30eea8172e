/* Adds to a live timeline what its feeds have found. */
#include "timeline/live.h"

#include "event/live_threads.h"

/* Another stream may still have events of a thread that has just ended. */
#define THREAD_GRACE_PERIOD NS_PER_SECOND

struct timeline *live_timeline_create(struct feed_queue *queue, struct pool *pool,
				      const struct live_options *options)
{
	struct timeline *timeline = xcalloc(1, sizeof(*timeline));

	timeline->pool = pool;
	timeline->is_live = true;
	/* Other modules keep pointers to traces, so the array must never move. */
	timeline->traces.items = xcalloc(MAX_LIVE_SOURCES, sizeof(struct trace));
	timeline->traces.capacity = MAX_LIVE_SOURCES;
	timeline_let_grow(timeline);
	timeline->live->queue = queue;
	timeline->live->options = *options;
	return timeline;
}

void timeline_let_grow(struct timeline *timeline)
{
	timeline->live = xmalloc(sizeof(*timeline->live));
	*timeline->live = (struct live){ timeline, .time = TIME_MIN, .pause = TIME_MAX };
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

void live_note(struct live *live, enum note_level level, const char *format, ...)
{
	AUTO_BUFFER message = { 0 };

	buffer_printf_varargs(&message, format);
	tell(live, &(struct note){ level, buffer_text(&message) });
}

static void refuse(struct live *live, struct feed_source *source, struct error *error)
{
	source->is_refused = true;
	live_note(live, NOTE_DAMAGE, "%s; its events are left out", error->message);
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
	trace_set_symbol_clock(trace);
	source->trace = trace;
}

/* Returns whether the timeline has grown. */
static bool adopt_source(struct live *live, struct feed_source *source)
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

static void revisit(struct live *live, const struct thread_update *update)
{
	for (struct timeline_listener *listener = live->listeners; listener;
	     listener = listener->next)
		if (listener->revisit_thread && update->source->trace)
			listener->revisit_thread(listener, update->source->trace, update->tid);
}

static bool can_forget(const struct thread_update *end)
{
	return end->source->is_refused ||
	       add_saturating(end->time, THREAD_GRACE_PERIOD) < end->source->merged;
}

static void apply_thread_updates(struct live *live)
{
	struct feed_queue *queue = live->queue;
	size_t kept = 0;

	vector_for_each(update, &queue->changed_threads)
		revisit(live, update);
	queue->changed_threads.count = 0;
	/*
	 * The ends are nearly in time order, so scan them only if the first is due or the list is
	 * full.
	 */
	if (!queue->ended_threads.count ||
	    (!can_forget(queue->ended_threads.items) &&
	     queue->ended_threads.count < queue->ended_threads.capacity))
		return;
	vector_for_each(end, &queue->ended_threads) {
		if (!can_forget(end)) {
			queue->ended_threads.items[kept++] = *end;
			continue;
		}
		live_threads_forget(end->source->source, end->tid, end->time);
		revisit(live, end);
	}
	queue->ended_threads.count = kept;
}

static void report_dropped_notes(struct live *live, struct feed_link *link)
{
	live_note(live, link->dropped_level == NOTE_DAMAGE ? NOTE_DAMAGE : NOTE_WARNING,
		  "%s: %zu message%s came too fast to be shown", link->feed->path,
		  link->dropped_notes, link->dropped_notes == 1 ? "" : "s");
	link->dropped_notes = 0;
	link->dropped_level = NOTE_INFO;
}

/* If the only feed fails before it gives a source, the command fails. */
static void report_failure(struct live *live, struct feed_link *link)
{
	if (live->queue->links.count == 1 && !link_has_source(link)) {
		live->failure = link->error;
	} else {
		live_note(live, NOTE_DAMAGE, "%s", link->error->message);
		error_free(link->error);
	}
	link->error = NULL;
}

void live_update(struct live *live)
{
	struct feed_queue *queue = live->queue;
	bool has_grown = false;

	/*
	 * The first feed's source gives the timeline its clock, unless that feed is slow to start.
	 */
	for (size_t i = 0; !live->timeline->traces.count && i < queue->links.count; i++) {
		if (!queue->links.items[i]->is_ready && queue->waited < START_TIMEOUT)
			break;
		vector_for_each(source, &queue->sources)
			if ((*source)->link == queue->links.items[i])
				has_grown |= adopt_source(live, *source);
	}
	vector_for_each(source, &queue->sources)
		if (live->timeline->traces.count)
			has_grown |= adopt_source(live, *source);
	if (has_grown)
		live_notify(live);
	apply_thread_updates(live);
	vector_for_each(note, &queue->notes) {
		tell(live, note);
		free((char *)note->message);
	}
	queue->notes.count = 0;
	vector_for_each(link, &queue->links) {
		if ((*link)->dropped_notes)
			report_dropped_notes(live, *link);
		if ((*link)->error)
			report_failure(live, *link);
	}
	while (live->notes_told < live->timeline->notes.count)
		tell(live, &live->timeline->notes.items[live->notes_told++]);
}
