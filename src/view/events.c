/*
 * The route that lists events. It seeks, and reads ever wider windows until it has enough.
 *
 * An event is known by its time, and its rank among the chosen events of that same time.
 */
#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "export/value_format.h"
#include "view/request.h"

enum {
	MAX_COUNT = 1000,
	DEFAULT_COUNT = 100,
	/* Of the events in one window, which is about a tenth of a second's reading. */
	MAX_STRIDE = 1 << 19,
	WIDENING = 8,
	MAX_VALUE_SIZE = 8192,
};

#define WORK_NS (200 * NS_PER_MS)

/* A position between events: just before the one with this time and rank. */
struct event_position {
	int64_t time; /* From the origin. */
	int64_t rank;
};

struct listed_event {
	struct event_position position;
	const struct machine *machine;
	thread_id thread;
	int32_t cpu;
	struct buffer members;
};

struct event_listing {
	struct viewer *viewer;
	struct route_query *route_query;
	struct event_position from;
	int direction; /* 1 or -1. */
	size_t count;
	const char *search;
	struct track only; /* Its id is 0 for any. */
	VECTOR(struct listed_event) rows;
	struct event_position last; /* Of the last event that was chosen. */
	struct buffer scratch;
};

static int compare_positions(struct event_position a, struct event_position b)
{
	return three_way(a.time, b.time) ?: three_way(a.rank, b.rank);
}

static int by_position(const void *left, const void *right)
{
	return compare_positions(((const struct listed_event *)left)->position,
				 ((const struct listed_event *)right)->position);
}

/* Sorts the rows, and keeps those that are nearest to the start. */
static void trim(struct event_listing *listing)
{
	size_t excess = listing->rows.count - min(listing->rows.count, listing->count);
	struct listed_event *rows = listing->rows.items;

	vector_sort(&listing->rows, by_position);
	listing->rows.count -= excess;
	for (size_t i = 0; i < excess; i++)
		buffer_free(&rows[listing->direction > 0 ? listing->count + i : i].members);
	if (listing->direction < 0 && excess)
		memmove(rows, rows + excess, listing->count * sizeof(*rows));
}

static void add_fields(struct buffer *out, const struct field *scope, struct view parent,
		       const struct event *event)
{
	AUTO_BUFFER value = { 0 };

	for (uint32_t i = 0; scope && i < scope->member_count; i++) {
		const struct field *field = &scope->members[i];

		if (field->quiet)
			continue;
		value.size = 0;
		add_value_text(&value, field, field_view(scope, parent), event);
		if (value.size > MAX_VALUE_SIZE) {
			value.size = MAX_VALUE_SIZE;
			buffer_add_text(&value, "...");
		}
		json_open(out, NULL, '[');
		json_text(out, NULL, field->name);
		json_buffer(out, NULL, &value);
		json_close(out, ']');
	}
}

/* Adds the JSON members of api.ts's TraceEvent, except its id, time and track. */
static void add_event_members(struct buffer *out, const struct timeline *timeline,
			      const struct event *event)
{
	const struct trace *trace = event_trace(timeline, event);
	const struct event_class *class = event->class;

	json_text(out, "name", class->name);
	json_integer(out, "source", trace->index);
	json_text(out, "machine", trace->machine->name);
	json_id(out, "cpu", event->cpu);
	json_id(out, "pid", event->pid);
	json_id(out, "tid", event->tid);
	json_text(out, "comm", event->comm);
	json_flag(out, "gap", event_is_gap(event));
	json_open(out, "fields", '[');
	add_fields(out, class->scopes[SCOPE_PAYLOAD], event_view(event), event);
	json_close(out, ']');
	json_open(out, "context", '[');
	if (class->stream_class)
		add_fields(out, class->stream_class->packet_context, event->batch->context, event);
	add_fields(out, class->scopes[SCOPE_COMMON], event_view(event), event);
	add_fields(out, class->scopes[SCOPE_CONTEXT], event_view(event), event);
	json_close(out, ']');
}

/* Whether @text is in the event's name, its thread's name or its payload, ignoring case. */
static bool event_holds_text(const struct event *event, const char *text, struct buffer *scratch)
{
	const struct field *payload = event->class->scopes[SCOPE_PAYLOAD];

	if (strcasestr(event->class->name, text) || (event->comm && strcasestr(event->comm, text)))
		return true;
	scratch->size = 0;
	if (payload)
		add_value_text(scratch, payload, event_view(event), event);
	return strcasestr(buffer_text(scratch), text);
}

static bool is_of_track(const struct track *track, const struct machine *machine,
			const struct event *event)
{
	if (machine->index != track->machine)
		return false;
	if (track->cpu != NO_ID)
		return event->cpu == track->cpu;
	return make_thread_id(machine, event->tid, event->vm, event->vcpu) == track->thread.id;
}

static void add_if_wanted(struct event_listing *listing, const struct event *event)
{
	const struct timeline *timeline = listing->route_query->query.timeline;
	const struct machine *machine = event_trace(timeline, event)->machine;
	int64_t time = since_origin(listing->viewer->origin, event->time);

	if ((listing->only.id && !is_of_track(&listing->only, machine, event)) ||
	    (listing->search && !event_holds_text(event, listing->search, &listing->scratch)))
		return;
	listing->last =
		(struct event_position){ time,
					 time == listing->last.time ? listing->last.rank + 1 : 0 };
	if ((compare_positions(listing->last, listing->from) >= 0) != (listing->direction > 0))
		return;
	struct listed_event *row = vector_add(&listing->rows);

	row->position = listing->last;
	row->machine = machine;
	row->thread = make_thread_id(machine, event->tid, event->vm, event->vcpu);
	row->cpu = event->cpu;
	add_event_members(&row->members, timeline, event);
	if (listing->rows.count >= 2 * listing->count)
		trim(listing);
}

static bool has_enough(const struct event_listing *listing)
{
	return listing->rows.count >= listing->count;
}

static bool add_recent_if_wanted(void *context, const struct event *event)
{
	struct event_listing *listing = context;
	const struct query *query = &listing->route_query->query;
	struct subject subject = event_subject(event_trace(query->timeline, event), event, NULL);

	if (!query->filter ||
	    filter_accepts(query->filter, filter_mark(query->filter, event), &subject))
		add_if_wanted(listing, event);
	return listing->direction < 0 || !has_enough(listing);
}

static void read_recording(struct event_listing *listing)
{
	struct query *query = &listing->route_query->query;
	AUTO_FREE struct slice *slice = xmalloc(sizeof(*slice));
	struct run *run = run_open(query, &(struct run_request){ .gives_events = true,
								 .gives_gaps = true,
								 .filters_gaps = true,
								 .gives_threads = true });

	while ((listing->direction < 0 || !has_enough(listing)) && run_next(run, slice)) {
		/* A gap comes in every window that it touches. */
		for (size_t i = 0; i < slice->count; i++)
			if (slice->events[i]->time >= query->window.begin)
				add_if_wanted(listing, slice->events[i]);
		run_release(run, slice);
	}
	run_close(run);
}

static void read_window(struct event_listing *listing, struct time_range range)
{
	const struct viewer *viewer = listing->viewer;
	struct time_range *window = &listing->route_query->query.window;

	*window =
		range_intersection((struct time_range){ add_saturating(viewer->origin, range.begin),
							add_saturating(viewer->origin, range.end) },
				   viewer->query->window);
	listing->last.time = TIME_MIN;
	if (viewer_is_live(viewer))
		recent_read(&viewer->recent, *window, add_recent_if_wanted, listing);
	else if (!range_is_empty(*window))
		read_recording(listing);
}

/* Estimates how much time holds that many events. Past the indexed part, it uses the mean rate. */
static int64_t width_for(struct event_listing *listing, int64_t time, uint64_t events)
{
	HOLD_LOCK(listing->viewer);
	const struct index *index = listing->viewer->index;
	int64_t width = density_reach(&index->density, time, listing->direction, events);

	if (listing->viewer->indexer && !viewer_is_live(listing->viewer) &&
	    (time > index->reached || listing->direction > 0))
		width = saturate((__int128)index->reached * events / (index->events + 1));
	return max(NS_PER_US, min(width, FARTHEST_TIME));
}

/* Reads until it has enough rows or has worked too long. Returns the time that it reached. */
static int64_t read_windows(struct event_listing *listing)
{
	int64_t deadline = clock_now(CLOCK_MONOTONIC) + WORK_NS, last = listing->viewer->end;
	int64_t time = listing->from.time;

	for (uint64_t events = 2 * listing->count;;
	     events = min(events * WIDENING, (uint64_t)MAX_STRIDE)) {
		int64_t edge = listing->direction > 0 ? max(time, 0) : min(time, last);
		int64_t far = edge + listing->direction * width_for(listing, edge, events);

		if (listing->direction > 0 ? far >= last : far <= 0)
			far = listing->direction * FARTHEST_TIME;
		read_window(listing, (struct time_range){ min(time, far), max(time, far) });
		if (has_enough(listing) || llabs(far) == FARTHEST_TIME ||
		    clock_now(CLOCK_MONOTONIC) > deadline)
			return far;
		time = far + listing->direction;
	}
}

/* Parses "TIME:RANK". A rank of -1 is the position before all events of that time. */
static bool parse_position(const char *text, struct event_position *position)
{
	char *end;

	position->time = strtoll(text, &end, 10);
	if (end == text || *end != ':' || position->time < -FARTHEST_TIME ||
	    position->time > FARTHEST_TIME)
		return false;
	position->rank = strtoll(end + 1, &end, 10);
	return !*end && position->rank >= -1 && position->rank < INT64_MAX;
}

static struct error *parse_start(const struct request *request, struct event_listing *listing)
{
	const char *after = request_text(request, "after");
	const char *before = request_text(request, "before");

	if (!!after + !!before + !!request_text(request, "time") > 1)
		return error_usage("give one of \"time\", \"after\" and \"before\"");
	listing->direction = before ? -1 : 1;
	listing->from.time = listing->direction * -FARTHEST_TIME;
	if (!after && !before)
		return request_number(request, "time", -FARTHEST_TIME, FARTHEST_TIME,
				      &listing->from.time);
	if ((!before || strcmp(before, "end") != 0) &&
	    !parse_position(after ?: before, &listing->from))
		return error_usage("that is not an event's id");
	listing->from.rank += !!after;
	return NULL;
}

static struct error *parse_listing(const struct request *request, struct event_listing *listing)
{
	int64_t count = DEFAULT_COUNT, track = 0;

	TRY(parse_start(request, listing));
	TRY(request_number(request, "count", 1, MAX_COUNT, &count));
	TRY(request_number(request, "track", 0, UINT32_MAX, &track));
	listing->count = count;
	listing->search = request_text(request, "search");
	HOLD_LOCK(request->viewer);
	const struct track *only = index_track(request->viewer->index, track);

	if (only)
		listing->only = *only;
	return track && !only ? error_usage("that track has no events of its own") : NULL;
}

static void add_position(struct buffer *out, const char *key, struct event_position position)
{
	char text[2 * UNIT_TEXT_SIZE];

	snprintf(text, sizeof(text), "%" PRId64 ":%" PRId64, position.time, position.rank);
	json_text(out, key, llabs(position.time) >= FARTHEST_TIME ? NULL : text);
}

static void add_rows(struct buffer *out, const struct event_listing *listing)
{
	HOLD_LOCK(listing->viewer);
	const struct index *index = listing->viewer->index;

	json_open(out, "events", '[');
	vector_for_each(row, &listing->rows) {
		const struct track *track =
			index_find(index, row->machine, row->thread, row->cpu,
				   add_saturating(index->origin, row->position.time));

		json_open(out, NULL, '{');
		buffer_add(out, row->members.data, row->members.size);
		add_position(out, "id", row->position);
		json_integer(out, "time", row->position.time);
		json_integer(out, "track", track ? track->id : 0);
		json_close(out, '}');
	}
	json_close(out, ']');
}

static void add_paging_positions(struct buffer *out, const struct event_listing *listing,
				 int64_t reached)
{
	struct event_position previous = listing->from, next = { previous.time, previous.rank - 1 };
	int64_t end = listing->viewer->end;

	if (listing->direction > 0)
		next = has_enough(listing) ? vector_last(&listing->rows)->position
					   : (struct event_position){ reached + 1, -1 };
	else
		previous = has_enough(listing) ? listing->rows.items->position
					       : (struct event_position){ reached };
	/* More events may arrive, so the page will ask again from its last one. */
	if (viewer_is_live(listing->viewer) && listing->viewer->indexer &&
	    next.time > FARTHEST_TIME / 2)
		next = listing->rows.count ? vector_last(&listing->rows)->position
					   : (struct event_position){ min(listing->from.time, end),
								      listing->from.rank - 1 };
	add_position(out, "previous", previous);
	add_position(out, "next", next);
	reached = listing->direction > 0 ? next.time : previous.time;
	json_integer(out, "reached", max(0, min(reached, end)));
}

static void free_listing(struct event_listing *listing)
{
	vector_for_each(row, &listing->rows)
		buffer_free(&row->members);
	vector_free(&listing->rows);
	buffer_free(&listing->scratch);
}

static struct error *list_events(struct request *request)
{
	AUTO_ROUTE_QUERY route_query = { 0 };
	CLEANUP(free_listing) struct event_listing listing = { request->viewer, &route_query };

	TRY(parse_listing(request, &listing));
	TRY(route_query_begin(&route_query, request, ALL_TIME));
	int64_t reached = read_windows(&listing);

	trim(&listing);
	add_rows(&request->answer, &listing);
	add_paging_positions(&request->answer, &listing, reached);
	return NULL;
}

struct error *answer_events(struct request *request)
{
	if (!viewer_is_live(request->viewer))
		return list_events(request);
	HOLD_LOCK(request->viewer);

	return list_events(request);
}
