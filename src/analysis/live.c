#include "analysis/live.h"

#include "analysis/aggregator.h"
#include "base/clock.h"
#include "timeline/live.h"

enum {
	/* Often enough that the model has not yet given a dead thread's memory to another. */
	SLICES_BETWEEN_RETIREMENTS = 8
};

struct follow {
	const struct live_output *options;
	struct live *live;
	struct analysis *analysis;
	struct aggregator *aggregator;
	struct time_range interval;  /* Its end is the next one's begin. */
	int64_t reached, reached_at; /* How far the merge has come, and when it did. */
	uint64_t events;
	bool has_news;
};

static struct error *show(struct follow *follow, struct time_range range)
{
	const struct live_output *options = follow->options;
	struct result *result = aggregator_take_result(follow->aggregator, options->streams_slow,
						       !range_is_empty(range));
	struct error *error = options->show(options->context, result, range);

	result_destroy(result);
	return error;
}

static void begin_interval(struct follow *follow, int64_t begin)
{
	follow->interval =
		(struct time_range){ begin, add_saturating(begin, follow->options->interval) };
	follow->has_news = false;
	live_pause_at(follow->live, follow->interval.end);
}

static struct error *end_interval(struct follow *follow, int64_t end)
{
	int64_t length = follow->options->interval, quiet = live_quiet_until(follow->live);

	/* A source that has been quiet for a day does not owe a table for each second of it. */
	if (!follow->has_news && quiet > end)
		end += subtract_saturating(quiet, end) / length * length;
	struct time_range range = { follow->interval.begin, end };

	if (follow->analysis->type->counts_states)
		model_cut_states(follow->analysis->model, end);
	begin_interval(follow, end);
	return end <= follow->analysis->query->window.begin ? NULL : show(follow, range);
}

/* Where nothing promises that time goes on, what has come is shown all the same. */
static bool has_stalled(struct follow *follow)
{
	int64_t now = clock_now(CLOCK_MONOTONIC);

	if (follow->reached != follow->live->time) {
		follow->reached = follow->live->time;
		follow->reached_at = now;
	}
	return follow->has_news && follow->reached > follow->interval.begin &&
	       now - follow->reached_at > max(follow->options->interval, 2 * NS_PER_SECOND);
}

static struct error *after_slice(struct follow *follow)
{
	if (follow->options->streams_slow && follow->aggregator->slow->row_count)
		TRY(show(follow, EMPTY_RANGE));
	if (!follow->options->interval)
		return NULL;
	if (follow->live->time >= follow->interval.end)
		return end_interval(follow, follow->interval.end);
	return has_stalled(follow) ? end_interval(follow, follow->live->time) : NULL;
}

static struct error *follow_run(struct follow *follow, struct run *run)
{
	struct time_range range = timeline_range(follow->live->timeline);

	if (follow->options->interval && !range_is_empty(range))
		begin_interval(follow, range.begin);
	for (size_t slices = 1; run_step(run); slices++) {
		follow->has_news |= follow->live->events != follow->events;
		follow->events = follow->live->events;
		if (slices % SLICES_BETWEEN_RETIREMENTS == 0)
			aggregator_retire(follow->aggregator);
		TRY(after_slice(follow));
	}
	return NULL;
}

void analysis_follow(struct query *query, struct analysis_run *run,
		     const struct live_output *following)
{
	struct run *driver =
		run_open(query, &(struct run_request){ .has_observers = true,
						       .families = run->type->families |
								   filter_families(query->filter),
						       .notes_doubts = true });
	struct analysis *analysis = analysis_begin(driver, run);
	struct follow follow = { following, query->timeline->live, analysis,
				 aggregator_of(analysis), ALL_TIME };

	run->error = run->error ?: follow_run(&follow, driver);
	run_finish(driver);
	if (!run->error && following->shows_last_interval && follow.has_news)
		run->error = show(&follow,
				  (struct time_range){ follow.interval.begin, follow.live->time });
	/* The end of the recording may be the end of a slow one. */
	if (!run->error && following->streams_slow && follow.aggregator->slow->row_count)
		run->error = show(&follow, EMPTY_RANGE);
	analysis_end(analysis, run);
	run_close(driver);
}
