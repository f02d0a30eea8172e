#include "query/pass.h"

#include <inttypes.h>

#include "timeline/live.h"

enum {
	MAX_DAMAGE_NOTES = 10, /* A wrecked file could otherwise fill the screen. */
	PREFETCH_AHEAD = 8,
};

struct pass {
	struct query *query;
	struct pass_request request;
	struct model *model; /* The request's, our own, or none. */
	struct merge_request merge;
	struct merger *merger;
	struct timeline_listener listener;
	bool *given, *wanted; /* By slot. */
	struct arena arena;
};

static bool is_given(const struct pass *pass, const struct event_class *class)
{
	if (class->role >= ROLE_LOSS)
		return pass->request.gives_gaps && (!pass->request.filters_gaps ||
						    filter_may_accept(pass->query->filter, class));
	return (class->role == ROLE_EVENT ? pass->request.gives_events
					  : pass->request.gives_internal) &&
	       filter_may_accept(pass->query->filter, class);
}

static void on_classes(struct timeline_listener *listener, size_t first_slot)
{
	struct pass *pass = container_of(listener, struct pass, listener);
	const struct timeline *timeline = pass->query->timeline;
	const struct pass_request *request = &pass->request;

	for (size_t slot = first_slot; slot < timeline->slots.count; slot++) {
		const struct event_class *class = timeline->slots.items[slot].class;

		pass->given[slot] =
			is_given(pass, class) && (!request->only || request->only[slot]);
		pass->wanted[slot] = pass->given[slot] || class->role >= ROLE_LOSS ||
				     (request->also_wanted && request->also_wanted[slot]);
	}
}

struct pass *pass_open(struct query *query, const struct pass_request *request)
{
	struct timeline *timeline = query->timeline;
	struct pass *pass = xcalloc(1, sizeof(*pass));
	bool *wanted = pass->wanted = arena_new(&pass->arena, bool, timeline_slot_room(timeline));

	pass->query = query;
	pass->request = *request;
	pass->model = request->model;
	pass->merge = (struct merge_request){ query->window, wanted };
	if (request->model)
		pass->merge.range =
			(struct time_range){ TIME_MIN,
					     timeline->live ? query->window.end : TIME_MAX };
	pass->given = arena_new(&pass->arena, bool, timeline_slot_room(timeline));
	memset(query->losses, 0, timeline->traces.count * sizeof(*query->losses));
	timeline_listen(timeline, &pass->listener, on_classes);
	if (!pass->model && (request->gives_threads || filter_needs_threads(query->filter))) {
		bool *lead_in = arena_new(&pass->arena, bool, timeline->slots.count);

		pass->model =
			model_create(timeline, query->vocabulary, FAMILY_BIT(FAMILY_EXITS), false);
		model_mark_lead_in(pass->model, lead_in);
		pass->merge.lead_in = lead_in;
	}
	if (pass->model)
		model_mark_wanted(pass->model, wanted);
	pass->merger = merger_open(timeline, &pass->merge);
	return pass;
}

/* One damaged place may be a gap on each CPU, and they share one message. */
static size_t count_damage_notes(const struct timeline *timeline)
{
	size_t count = 0;

	vector_for_each(note, &timeline->notes)
		count += note->level == NOTE_DAMAGE;
	return count;
}

/* Returns whether the gap touches the window. Damage is reported wherever it is met. */
static bool account_for_gap(struct pass *pass, const struct event *event)
{
	struct query *query = pass->query;
	struct losses *losses = &query->losses[event_trace(query->timeline, event)->index];
	struct gap gap = event_gap(event);
	bool touches = event->time <= query->window.end && gap.end >= query->window.begin;

	if (event->class->role == ROLE_DAMAGE) {
		const char *message = (const char *)event->data + sizeof(gap);

		if (++losses->damaged_places <= MAX_DAMAGE_NOTES ||
		    count_damage_notes(query->timeline) < MAX_DAMAGE_NOTES)
			timeline_note(query->timeline, NOTE_DAMAGE, "%.*s",
				      (int)(event->size - sizeof(gap)), message);
		else
			timeline_note(query->timeline, NOTE_DAMAGE,
				      "%s: further damage is not listed; weft print --internal -e "
				      "weft:damage shows it all",
				      event->class->source->path);
	} else if (touches) {
		losses->gaps++;
		losses->uncounted_gaps += !gap.events && !gap.packets;
		losses->events += gap.events;
		losses->packets += gap.packets;
	}
	return touches;
}

static bool passes_filter(struct pass *pass, const struct event *event, marks_t marks,
			  const struct thread *thread)
{
	struct subject subject =
		event_subject(event_trace(pass->query->timeline, event), event, thread);
	bool is_kept = filter_accepts(pass->query->filter, marks, &subject);

	if (pass->request.judged)
		pass->request.judged(pass->request.context, event, is_kept);
	return is_kept;
}

/* Inlined once for each constant pair, to keep the tests out of the loop. */
static inline __attribute__((always_inline)) void
select_events(struct pass *pass, struct slice *slice, bool has_model, bool has_filter)
{
	const struct time_range window = pass->query->window;
	const bool *given = pass->given;
	struct event **kept = slice->events;

	for (struct event **at = slice->events, **end = at + slice->count; at < end; at++) {
		struct event *event = *at;

		/* Another core has just written the payloads. */
		if (has_model && at + PREFETCH_AHEAD < end) {
			__builtin_prefetch(at[PREFETCH_AHEAD]->data);
			__builtin_prefetch(at[PREFETCH_AHEAD]->data + CACHE_LINE_SIZE);
		}
		marks_t marks = has_filter ? filter_mark(pass->query->filter, event) : 0;
		struct thread *thread = has_model ? model_apply(pass->model, event, marks) : NULL;

		if (unlikely(event_is_gap(event))
			    ? account_for_gap(pass, event) && given[event->class->slot]
			    : given[event->class->slot] && event->time >= window.begin &&
				      event->time <= window.end &&
				      (!has_filter || passes_filter(pass, event, marks, thread)))
			*kept++ = event;
	}
	slice->count = kept - slice->events;
}

bool pass_next(struct pass *pass, struct slice *slice)
{
	struct timeline *timeline = pass->query->timeline;

	if (timeline->live && pass->model)
		model_sweep(pass->model);
	if (!merger_next(pass->merger, slice))
		return false;
	struct pass_watch *watch = pass->query->watch;

	if (watch && !watch->goes_on(watch, slice->count ? slice->events[0]->time : TIME_MIN)) {
		merger_release(pass->merger, slice);
		return false;
	}
	if (slice->count)
		timeline_show_progress(timeline, "reading", pass->merge.range,
				       slice->events[0]->time);
	if (pass->query->filter)
		select_events(pass, slice, pass->model, true);
	else if (pass->model)
		select_events(pass, slice, true, false);
	else
		select_events(pass, slice, false, false);
	return true;
}

int64_t pass_time(const struct pass *pass)
{
	const struct live *live = pass->query->timeline->live;

	return live ? live->time : TIME_MIN;
}

void pass_release(struct pass *pass, struct slice *slice)
{
	merger_release(pass->merger, slice);
}

void pass_close(struct pass *pass)
{
	struct query *query = pass->query;

	timeline_unlisten(&pass->listener);
	progress_clear(query->timeline->progress);
	vector_for_each(trace, &query->timeline->traces)
		query->losses[trace->index].late_events = merger_late_events(pass->merger, trace);
	merger_close(pass->merger);
	if (pass->model && model_doubts(pass->model)->foreign_ids)
		timeline_note(
			query->timeline, NOTE_WARNING,
			"some userspace events have a container's thread ids, which nothing maps to the "
			"kernel's, so they are not joined to its threads; record LTTng's "
			"sched_process_fork and state dump, or add the kernel contexts tid and vtid");
	if (pass->request.model)
		model_finish(pass->model);
	else
		model_destroy(pass->model);
	arena_free(&pass->arena);
	free(pass);
}

void pass_run(struct query *query, const struct pass_request *request)
{
	AUTO_FREE struct slice *slice = xmalloc(sizeof(*slice));
	struct pass *pass = pass_open(query, request);

	while (pass_next(pass, slice))
		pass_release(pass, slice);
	pass_close(pass);
}

static void add_amount(struct buffer *out, const char *separator, uint64_t count, const char *what)
{
	if (count)
		buffer_printf(out, "%s%" PRIu64 " %s%s", out->size ? separator : "", count, what,
			      count > 1 ? "s" : "");
}

char *describe_losses(const struct losses *losses)
{
	struct buffer text = { 0 };

	if (!losses->gaps)
		return NULL;
	add_amount(&text, "", losses->events, "event");
	add_amount(&text, " and ", losses->packets, "whole packet");
	if (losses->uncounted_gaps)
		buffer_add_text(&text, text.size ? " or more" : "an unknown number of events");
	add_amount(&text, ", in ", losses->gaps, "gap");
	return buffer_text(&text);
}
