/*
 * The route that lists events. It seeks, and reads ever wider windows until it has enough.
 *
 * An event is known by its time, and its rank among the chosen events of that same time.
 */
#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "view/event_rows.h"
#include "view/request.h"

enum {
	MAX_COUNT = 1000,
	DEFAULT_COUNT = 100,
	/* Of the events in one window, which is about a tenth of a second's reading. */
	MAX_STRIDE = 1 << 19,
	WIDENING = 8,
};

#define WORK_NS (200 * NS_PER_MS)

/* A position between events: just before the one with this time and rank. */
struct mark {
	int64_t time; /* From the origin. */
	int64_t rank;
};

struct listed {
	struct mark mark;
	const struct machine *machine;
	thread_id thread;
	int32_t cpu;
	struct buffer members;
};

struct event_listing {
	struct viewer *viewer;
	struct request_query *request_query;
	struct mark from;
	int direction; /* 1 or -1. */
	size_t count;
	const char *search;
	struct track only; /* Its id is 0 for any. */
	VECTOR(struct listed) rows;
	struct mark last; /* Of the last event that was chosen. */
	struct buffer scratch;
};

static int compare_marks(struct mark a, struct mark b)
{
	return three_way(a.time, b.time) ?: three_way(a.rank, b.rank);
}

static int by_mark(const void *left, const void *right)
{
	return compare_marks(((const struct listed *)left)->mark,
			     ((const struct listed *)right)->mark);
}

/* Sorts the rows, and keeps those that are nearest to the start. */
static void trim(struct event_listing *listing)
{
	size_t excess = listing->rows.count - min(listing->rows.count, listing->count);
	struct listed *rows = listing->rows.items;

	vector_sort(&listing->rows, by_mark);
	listing->rows.count -= excess;
	for (size_t i = 0; i < excess; i++)
		buffer_free(&rows[listing->direction > 0 ? listing->count + i : i].members);
	if (listing->direction < 0 && excess)
		memmove(rows, rows + excess, listing->count * sizeof(*rows));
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

static void offer(struct event_listing *listing, const struct event *event)
{
	const struct timeline *timeline = listing->request_query->query.timeline;
	const struct machine *machine = event_trace(timeline, event)->machine;
	int64_t time = since_origin(listing->viewer->origin, event->time);

	if ((listing->only.id && !is_of_track(&listing->only, machine, event)) ||
	    (listing->search && !event_holds_text(event, listing->search, &listing->scratch)))
		return;
	listing->last =
		(struct mark){ time, time == listing->last.time ? listing->last.rank + 1 : 0 };
	if ((compare_marks(listing->last, listing->from) >= 0) != (listing->direction > 0))
		return;
	struct listed *row = vector_add(&listing->rows);

	row->mark = listing->last;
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

static bool offer_recent(void *context, const struct event *event)
{
	struct event_listing *listing = context;
	const struct query *query = &listing->request_query->query;
	struct subject subject = event_subject(event_trace(query->timeline, event), event, NULL);

	if (!query->filter ||
	    filter_accepts(query->filter, filter_mark(query->filter, event), &subject))
		offer(listing, event);
	return listing->direction < 0 || !has_enough(listing);
}

static void read_pass(struct event_listing *listing)
{
	struct query *query = &listing->request_query->query;
	AUTO_FREE struct slice *slice = xmalloc(sizeof(*slice));
	struct run *run = run_open(query, &(struct run_request){ .gives_events = true,
								 .gives_gaps = true,
								 .filters_gaps = true,
								 .gives_threads = true });

	while ((listing->direction < 0 || !has_enough(listing)) && run_next(run, slice)) {
		/* A gap comes in every window that it touches. */
		for (size_t i = 0; i < slice->count; i++)
			if (slice->events[i]->time >= query->window.begin)
				offer(listing, slice->events[i]);
		run_release(run, slice);
	}
	run_close(run);
}

static void read_window(struct event_listing *listing, struct time_range range)
{
	const struct viewer *viewer = listing->viewer;
	struct time_range *window = &listing->request_query->query.window;

	*window =
		range_intersection((struct time_range){ add_saturating(viewer->origin, range.begin),
							add_saturating(viewer->origin, range.end) },
				   viewer->query->window);
	listing->last.time = TIME_MIN;
	if (viewer_is_live(viewer))
		recent_read(&viewer->recent, *window, offer_recent, listing);
	else if (!range_is_empty(*window))
		read_pass(listing);
}

/* Where the index has not come yet, the trace is taken to go on as it began. */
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

/* Returns the last time that it has read all of. */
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

/* An id names an event, and "TIME:-1" the place before all those of that time. */
static bool parse_mark(const char *text, struct mark *mark)
{
	char *end;

	mark->time = strtoll(text, &end, 10);
	if (end == text || *end != ':' || mark->time < -FARTHEST_TIME || mark->time > FARTHEST_TIME)
		return false;
	mark->rank = strtoll(end + 1, &end, 10);
	return !*end && mark->rank >= -1 && mark->rank < INT64_MAX;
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
	if ((!before || strcmp(before, "end") != 0) && !parse_mark(after ?: before, &listing->from))
		return error_usage("that is not an event's id");
	listing->from.rank += !!after;
	return NULL;
}

static struct error *parse(const struct request *request, struct event_listing *listing)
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

static void add_mark(struct buffer *out, const char *key, struct mark mark)
{
	char text[2 * UNIT_TEXT_SIZE];

	snprintf(text, sizeof(text), "%" PRId64 ":%" PRId64, mark.time, mark.rank);
	json_text(out, key, llabs(mark.time) >= FARTHEST_TIME ? NULL : text);
}

static void add_rows(struct buffer *out, const struct event_listing *listing)
{
	HOLD_LOCK(listing->viewer);
	const struct index *index = listing->viewer->index;

	json_open(out, "events", '[');
	vector_for_each(row, &listing->rows) {
		const struct track *track =
			index_find(index, row->machine, row->thread, row->cpu,
				   add_saturating(index->origin, row->mark.time));

		json_open(out, NULL, '{');
		buffer_add(out, row->members.data, row->members.size);
		add_mark(out, "id", row->mark);
		json_integer(out, "time", row->mark.time);
		json_integer(out, "track", track ? track->id : 0);
		json_close(out, '}');
	}
	json_close(out, ']');
}

static void add_ends(struct buffer *out, const struct event_listing *listing, int64_t reached)
{
	struct mark previous = listing->from, next = { previous.time, previous.rank - 1 };
	int64_t end = listing->viewer->end;

	if (listing->direction > 0)
		next = has_enough(listing) ? vector_last(&listing->rows)->mark
					   : (struct mark){ reached + 1, -1 };
	else
		previous =
			has_enough(listing) ? listing->rows.items->mark : (struct mark){ reached };
	/* More may come, and the page asks again from the last that it has. */
	if (viewer_is_live(listing->viewer) && listing->viewer->indexer &&
	    next.time > FARTHEST_TIME / 2)
		next = listing->rows.count ? vector_last(&listing->rows)->mark
					   : (struct mark){ min(listing->from.time, end),
							    listing->from.rank - 1 };
	add_mark(out, "previous", previous);
	add_mark(out, "next", next);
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
	AUTO_REQUEST_QUERY request_query = { 0 };
	CLEANUP(free_listing) struct event_listing listing = { request->viewer, &request_query };

	TRY(parse(request, &listing));
	TRY(request_query_begin(&request_query, request->viewer, ALL_TIME,
				request_text(request, "filter")));
	int64_t reached = read_windows(&listing);

	trim(&listing);
	add_rows(&request->answer, &listing);
	add_ends(&request->answer, &listing, reached);
	return NULL;
}

struct error *answer_events(struct request *request)
{
	if (!viewer_is_live(request->viewer))
		return list_events(request);
	HOLD_LOCK(request->viewer);

	return list_events(request);
}
