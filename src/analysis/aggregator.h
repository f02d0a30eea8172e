/*
 * An aggregator: durations, counted in rows. It gives an analysis the window, the filter, --by,
 * --interval, --threshold and --hist.
 *
 * While reading, rows are as fine as any key could need: a thread's name and process may only be
 * known later. Copies of them are merged into the user's groups for each table.
 */
#pragma once

#include "analysis/analysis.h"
#include "table/groups.h"

struct aggregator_row {
	const char *names[2];
	struct thread *thread;
	const struct machine *machine;
	int64_t period;
	int32_t cpu;
	struct aggregator_row *next;

	struct measures measures;
	struct holders holders;
};

struct aggregator {
	struct analysis *analysis;
	const struct aggregator_spec *spec;
	unsigned by;
	int64_t origin, interval; /* Of the periods; 0 if there are none. */
	int64_t threshold;	  /* TIME_MAX if there is none. */
	struct map rows;
	struct table *table, *slow, *unfinished;
	VECTOR(int64_t) slowest; /* The durations of those that options.slowest asks for. */
	struct keys keys;
	struct grouping grouping;

	/* On a live timeline: see aggregator_live.c. */
	struct map past_rows;
	struct groups retired, past;
	bool has_given_slow;
};

/* Takes the spec of the analysis's type. */
MUST_CHECK struct error *aggregator_begin(struct aggregator *aggregator, struct analysis *analysis);
void aggregator_free(struct aggregator *aggregator);

/* Only a measurement that this admits may be given to the functions below. */
static inline bool aggregator_admit(const struct aggregator *aggregator, const struct moment *now,
				    struct measurement *measurement)
{
	return measurement_admit(aggregator->analysis->query, now, measurement);
}

static inline int64_t aggregator_period(const struct aggregator *aggregator, int64_t time)
{
	return aggregator->interval ? max(subtract_saturating(time, aggregator->origin), 0) /
					      aggregator->interval
				    : 0;
}

/* Cuts the first period's part off @range. */
struct time_range aggregator_take_period(const struct aggregator *aggregator,
					 struct time_range *range);

struct aggregator_row *aggregator_row(struct aggregator *aggregator, const struct moment *now,
				      const struct measurement *measurement, int64_t period);
/* Counts the sample's duration, in the period where it begins. */
struct aggregator_row *aggregator_count(struct aggregator *aggregator, const struct moment *now,
					const struct measurement *measurement);
/* Adds its time to a sum, in each period that it covers. Returns the last row. */
struct aggregator_row *aggregator_spread(struct aggregator *aggregator, const struct moment *now,
					 const struct measurement *measurement, unsigned sum);

/* In observer.state: adds to a sum the time in which @thread may have waited for a CPU unseen. */
void aggregator_add_unknown(struct aggregator *aggregator, const struct moment *now,
			    struct thread *thread, enum thread_state next,
			    const struct cpu *next_cpu, unsigned sum);

static inline bool aggregator_is_slow(const struct aggregator *aggregator,
				      const struct measurement *measurement)
{
	return range_length(measurement->range) > aggregator->threshold;
}

/* Counts it in its row's @slowness. @details has a cell for each of the spec's. */
void aggregator_list(struct aggregator *aggregator, struct slowness *slowness,
		     const struct moment *now, const struct measurement *measurement,
		     const struct cell *details);

/* The label of a row of @machine in @period, of no thread, CPU or name. */
struct group_label aggregator_label(const struct aggregator *aggregator,
				    const struct machine *machine, int64_t period);
/* Fills the table "rows" from the rows as they are, and sorts the lists. */
void aggregator_finish(struct aggregator *aggregator);

/* On a live timeline, between events: lets go of the threads that have ended. */
void aggregator_retire(struct aggregator *aggregator);
/*
 * The same: a result with the slow ones since the last call, and with the rows since the last
 * interval ended. The caller destroys it.
 */
struct result *aggregator_take_result(struct aggregator *aggregator, bool takes_slow,
				      bool ends_interval);
/* For those two. */
void aggregator_start_tables(struct aggregator *aggregator);
void aggregator_gather_row(const struct aggregator *aggregator, const struct aggregator_row *row,
			   struct groups *groups);
void aggregator_row_free(struct aggregator_row *row);

/* The structure of an analysis that has an aggregator, or its first member. */
struct aggregated {
	struct analysis analysis;
	struct aggregator aggregator;
};

static inline struct aggregator *aggregator_of(struct analysis *analysis)
{
	return &((struct aggregated *)analysis)->aggregator;
}

void aggregated_release(struct analysis *analysis);

/*
 * For what is still going on as its recording ends, and may be a hang. It is not counted. If it is
 * slow already, or lacking a threshold, has lasted 100 ms, it goes in the table "unfinished".
 */
void aggregator_list_unfinished(struct aggregator *aggregator, const struct moment *end,
				struct measurement *measurement, const struct cell *details);
