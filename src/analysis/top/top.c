#include "analysis/top/top.h"

#include "analysis/analyses.h"

enum {
	FRAMES_OF_SHORT_TRACE = 20, /* At least. */
	MAX_RECORDED_FRAMES = 1000000,
};

/* A second, or else the longest of 500 ms, 200 ms, 100 ms and so on that gives enough frames. */
static int64_t choose_interval(int64_t length)
{
	static const int64_t tenths[] = { 10, 5, 2 };

	for (int64_t decade = NS_PER_SECOND; decade > NS_PER_US; decade /= 10)
		for (size_t i = 0; i < ARRAY_SIZE(tenths); i++)
			if (length / (decade / 10 * tenths[i]) >= FRAMES_OF_SHORT_TRACE)
				return decade / 10 * tenths[i];
	return NS_PER_US;
}

static struct error *plan_frames(struct top *top, int64_t interval)
{
	struct time_range whole = timeline_range(top->query->timeline);
	char text[UNIT_TEXT_SIZE];

	if (top->is_live)
		whole.end = TIME_MAX;
	top->range = range_intersection(top->query->window, whole);
	if (range_is_empty(top->range))
		return error_new(range_is_empty(whole) ? "there are no events"
						       : "there are no events in that window");
	int64_t length = range_length(top->range);
	int64_t least = top->is_live ? NS_PER_MS : length / MAX_RECORDED_FRAMES + 1;

	top->interval = interval >= 0  ? interval
			: top->is_live ? NS_PER_SECOND
				       : max(choose_interval(length), least);
	return top->interval >= least
		       ? NULL
		       : error_usage("--interval takes %s or more %s", format_duration(text, least),
				     top->is_live ? "with a live source"
						  : "here, or a narrower window");
}

static void start_reading(struct top *top)
{
	collector_begin(&top->collector, top->query, &top->history, top->range, top->interval);
	top->run = top->collector.run;
}

/* If the input has not ended, the intervals that run_finish() ends must not make frames. */
static void stop_reading(struct top *top)
{
	if (top->run) {
		collector_limit(&top->collector, TIME_MIN);
		run_finish(top->run);
	}
	collector_free(&top->collector);
	history_clear(&top->history);
}

struct error *top_open(struct top *top, struct query *query, int64_t interval, size_t history_size)
{
	*top = (struct top){ query, query->timeline->live, .reached = TIME_MIN };
	top->history = (struct top_history){ .budget = history_size,
					     .focus = NO_FOCUS,
					     .favours_focus = !top->is_live };
	TRY(plan_frames(top, interval));
	start_reading(top);
	return NULL;
}

void top_close(struct top *top)
{
	if (!top->collector.run)
		return;
	stop_reading(top);
	top->collector.run = NULL;
}

int64_t top_first(const struct top *top)
{
	return top->is_live ? top->history.first : 0;
}

int64_t top_last(const struct top *top)
{
	return top->is_live ? top_closed(top) - 1
			    : max(range_length(top->range) - 1, 0) / top->interval;
}

void top_set_focus(struct top *top, int64_t index)
{
	history_set_focus(&top->history, index);
}

static bool has_passed_focus(const struct top *top)
{
	const struct top_history *history = &top->history;

	return history->focus < history->first ||
	       (history->focus >= history->end && history->focus != NO_FOCUS &&
		!top->collector.open);
}

bool top_wants_input(const struct top *top)
{
	if (top->is_live)
		return top->run;
	return has_passed_focus(top) ||
	       (top->run && top->collector.open && !history_is_full(&top->history));
}

void top_read(struct top *top)
{
	if (!top->is_live && has_passed_focus(top)) {
		stop_reading(top);
		start_reading(top);
	}
	bool goes_on = run_step(top->run);

	if (run_time(top->run) != TIME_MAX)
		top->reached = max(top->reached, run_time(top->run));
	if (goes_on) {
		collector_reach(&top->collector, top->reached);
		return;
	}
	if (top->is_live)
		collector_limit(&top->collector, top->reached);
	run_finish(top->run);
	top->run = NULL;
	collector_reach(&top->collector, top->collector.range.end);
	top->collector.open = NULL;
}

struct error *top_check(const struct top *top)
{
	if (top->run)
		return NULL;
	for (size_t i = 0; i < top->query->timeline->machines.count; i++)
		if (top->collector.recorded[i])
			return filter_check_subjects(top->query->filter);
	return missing_switches(top->query, "top", &scheduler_recipe);
}
