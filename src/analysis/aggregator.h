/*
 * A tally: durations, counted in rows. It gives an analysis the window, the filter, --by,
 * --interval, --threshold and --hist.
 *
 * While reading, rows are as fine as any key could need: a thread's name and process may only be
 * known later. Copies of them are merged into the user's groups for each table.
 */
#pragma once

#include "analysis/analysis.h"
#include "table/groups.h"

struct sample {
	struct time_range range;
	const char *names[2];  /* Each has one address, and lasts until the end. May be NULL. */
	struct thread *thread; /* May be NULL. */
	int32_t cpu;
	marks_t marks; /* Of the event that began it. */
};

struct tally_row {
	const char *names[2];
	struct thread *thread;
	const struct machine *machine;
	int64_t period;
	int32_t cpu;
	struct tally_row *next;

	struct measures measures;
	struct holders holders;
};

struct tally {
	struct analysis *analysis;
	const struct tally_spec *spec;
	unsigned by;
	int64_t origin, interval; /* Of the periods; 0 if there are none. */
	int64_t threshold;	  /* TIME_MAX if there is none. */
	struct map rows;
	struct table *table, *slow, *unfinished;
	VECTOR(int64_t) slowest; /* The durations of those that options.slowest asks for. */
	struct keys keys;
	struct grouping grouping;

	/* On a live timeline: see tally_live.c. */
	struct map past_rows;
	struct groups retired, past;
	bool has_given_slow;
};

/* Takes the spec of the analysis's type. */
MUST_CHECK struct error *tally_begin(struct tally *tally, struct analysis *analysis);
void tally_free(struct tally *tally);

/* Clips the sample to the window, and applies the filter. The functions below need this first. */
static inline bool tally_admit(const struct tally *tally, const struct moment *now,
			       struct sample *sample)
{
	if (!analysis_clip(tally->analysis, &sample->range))
		return false;
	if (likely(!tally->analysis->query->filter))
		return true;
	struct subject subject = subject_on_cpu(now->trace, sample->thread, sample->cpu);

	return filter_accepts(tally->analysis->query->filter, sample->marks | now->marks, &subject);
}

static inline int64_t tally_period(const struct tally *tally, int64_t time)
{
	return tally->interval ? max(subtract_saturating(time, tally->origin), 0) / tally->interval
			       : 0;
}

/* Cuts the first period's part off @range. */
struct time_range tally_take_period(const struct tally *tally, struct time_range *range);

struct tally_row *tally_row(struct tally *tally, const struct moment *now,
			    const struct sample *sample, int64_t period);
/* Counts the sample's duration, in the period where it begins. */
struct tally_row *tally_count(struct tally *tally, const struct moment *now,
			      const struct sample *sample);
/* Adds its time to a sum, in each period that it covers. Returns the last row. */
struct tally_row *tally_spread(struct tally *tally, const struct moment *now,
			       const struct sample *sample, unsigned sum);

/* In observer.state: adds to a sum the time in which @thread may have waited for a CPU unseen. */
void tally_add_unknown(struct tally *tally, const struct moment *now, struct thread *thread,
		       enum thread_state next, const struct cpu *next_cpu, unsigned sum);

static inline bool tally_is_slow(const struct tally *tally, const struct sample *sample)
{
	return range_length(sample->range) > tally->threshold;
}

/* Counts it in its row's @slowness. @details has a cell for each of the spec's. */
void tally_list(struct tally *tally, struct slowness *slowness, const struct moment *now,
		const struct sample *sample, const struct cell *details);

/* The label of a row of @machine in @period, of no thread, CPU or name. */
struct group_label tally_label(const struct tally *tally, const struct machine *machine,
			       int64_t period);
/* Fills the table "rows" from the rows as they are, and sorts the lists. */
void tally_finish(struct tally *tally);

/* On a live timeline, between events: lets go of the threads that have ended. */
void tally_retire(struct tally *tally);
/*
 * The same: a result with the slow ones since the last call, and with the rows since the last
 * interval ended. The caller destroys it.
 */
struct result *tally_take_result(struct tally *tally, bool takes_slow, bool ends_interval);
/* For those two. */
void tally_start_tables(struct tally *tally);
void tally_gather_row(const struct tally *tally, const struct tally_row *row,
		      struct groups *groups);
void tally_row_free(struct tally_row *row);

/* The structure of an analysis that has a tally, or its first member. */
struct tallied {
	struct analysis analysis;
	struct tally tally;
};

static inline struct tally *tally_of(struct analysis *analysis)
{
	return &((struct tallied *)analysis)->tally;
}

void tallied_release(struct analysis *analysis);

/*
 * For what is still going on as its recording ends, and may be a hang. It is not counted. If it is
 * slow already, or lacking a threshold, has lasted 100 ms, it goes in the table "unfinished".
 */
void tally_list_unfinished_with(struct tally *tally, const struct moment *end,
				struct sample *sample, const struct cell *details);

static inline void tally_list_unfinished(struct tally *tally, const struct moment *end,
					 struct sample *sample)
{
	tally_list_unfinished_with(tally, end, sample, NULL);
}
