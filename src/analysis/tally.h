/*
 * A tally: durations, counted in rows. It gives an analysis the window, the filter, --by,
 * --interval, --threshold and --hist.
 *
 * While reading, rows are as fine as any key could need: a thread's name and process may only be
 * known later. They are merged into the user's groups at the end.
 */
#pragma once

#include "analysis/analysis.h"
#include "analysis/histogram.h"
#include "analysis/holders.h"

/* What may make a row. Rows of different machines always stay apart. */
enum {
	BY_NAME = 1 << 0, /* sample.names[0] */
	BY_SECOND_NAME = 1 << 1,
	BY_VM = 1 << 2,
	BY_VCPU = 1 << 3,
	BY_PROCESS = 1 << 4,
	BY_COMM = 1 << 5,
	BY_THREAD = 1 << 6,
	BY_CPU = 1 << 7,
	BY_MACHINE = 1 << 8,
	BY_CGROUP = 1 << 9,
	BY_OWN = 1 << 10, /* This bit and higher ones are the analysis's. */
};

#define BY_ANY_THREAD (BY_VM | BY_VCPU | BY_PROCESS | BY_COMM | BY_THREAD | BY_CGROUP)

struct tally_key {
	const char *word;
	unsigned by;
};

struct tally_spec {
	const char *what; /* "exits" */
	unsigned default_by;
	struct tally_key keys[6]; /* Words for --by, beside the common ones. */
	struct column names[2];	  /* Either may be empty. */
	bool key_is_first_name;	  /* The second is no part of the column "key". */
	bool is_of_vcpus;	  /* The slow list names VMs and vCPUs. */
	struct column details[6]; /* Further columns of the slow list. */
};

struct sample {
	struct span span;
	const char *names[2];  /* Each has one address, and lasts until the end. May be NULL. */
	struct thread *thread; /* May be NULL. */
	int32_t cpu;
	marks_t marks; /* Of the event that began it. */
};

#define TALLY_SUMS 10

struct tally_row {
	const char *names[2];
	struct thread *thread;
	const struct machine *machine;
	int64_t period;
	int32_t cpu;
	struct tally_row *next;

	struct histogram durations;
	int64_t worst_at;    /* When the longest began. */
	int64_t repeated_ns; /* Of durations that lie in others of the row: no part of its total. */
	/* The analysis's own. */
	int64_t sums[TALLY_SUMS];
	struct histogram parts[2];
	struct holders holders;

	const char *key; /* Of a group. */
};

struct tally {
	struct analysis *analysis;
	const struct tally_spec *spec;
	unsigned by;
	int64_t origin, interval; /* Of the periods; 0 if there are none. */
	int64_t threshold;	  /* TIME_MAX if there is none. */
	struct map rows;
	struct table *table, *slow, *unfinished;
	VECTOR(struct tally_row *) groups;
	struct string_map group_keys;
};

MUST_CHECK struct error *tally_begin(struct tally *tally, struct analysis *analysis,
				     const struct tally_spec *spec);
void tally_free(struct tally *tally);

/* Clips the sample to the window, and applies the filter. The functions below need this first. */
static inline bool tally_admit(const struct tally *tally, const struct moment *now,
			       struct sample *sample)
{
	if (!analysis_clip(tally->analysis, &sample->span))
		return false;
	if (likely(!tally->analysis->query->filter))
		return true;
	struct subject subject = { now->track, NO_ID, NO_ID, NO_ID, NO_ID, NO_ID };

	if (sample->thread)
		subject = thread_subject(now->track, sample->thread);
	subject.cpu = sample->cpu;
	return filter_accepts(tally->analysis->query->filter, sample->marks | now->marks, &subject);
}

static inline int64_t span_length(struct span span)
{
	return subtract_saturating(span.end, span.begin);
}

static inline int64_t tally_period(const struct tally *tally, int64_t time)
{
	return tally->interval ? max(subtract_saturating(time, tally->origin), 0) / tally->interval
			       : 0;
}

/* Cuts the first period's part off @span. */
struct span tally_take_period(const struct tally *tally, struct span *span);

struct tally_row *tally_row(struct tally *tally, const struct moment *now,
			    const struct sample *sample, int64_t period);
/* Counts the sample's duration, in the period where it begins. */
struct tally_row *tally_count(struct tally *tally, const struct moment *now,
			      const struct sample *sample);
/* Adds its time to a sum, in each period that it covers. Returns the last row. */
struct tally_row *tally_spread(struct tally *tally, const struct moment *now,
			       const struct sample *sample, unsigned sum);

static inline bool tally_is_slow(const struct tally *tally, const struct sample *sample)
{
	return span_length(sample->span) > tally->threshold;
}

/* @details has a cell for each of the spec's. */
void tally_list(struct tally *tally, const struct moment *now, const struct sample *sample,
		const struct cell *details);

/*
 * Merges the rows into tally.groups, and starts the table "rows" with the columns of the keys and
 * then @columns. Add each group with tally_add_group(), and then call tally_sort().
 */
void tally_start_table(struct tally *tally, const struct column *columns, size_t count);
void tally_add_group(struct tally *tally, const struct tally_row *group, const struct cell *cells);
/* By period, and then with the largest of @column first. */
void tally_sort(struct tally *tally, const char *column);

/* All three steps, for the usual statistics. @fill, if any, gives the cells of @extra. */
void tally_finish(struct tally *tally, const struct column *extra, size_t count,
		  void (*fill)(const struct tally_row *group, struct cell *cells));

/* Null if the histogram is empty. */
struct cell cell_percentile(const struct histogram *histogram, unsigned percent);
struct cell cell_mean(const struct histogram *histogram);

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
void tally_list_unfinished(struct tally *tally, const struct moment *end, struct sample *sample);
