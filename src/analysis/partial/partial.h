/*
 * A partial result: one analysis of any number of traces, before it is made into tables.
 *
 * Partials merge exactly and in any order. docs/formats/partial.md gives their stored form.
 */
#pragma once

#include <stdio.h>

#include "analysis/analysis.h"
#include "analysis/partial/lists.h"
#include "table/groups.h"

#define PARTIAL_VERSION 1

enum trace_status {
	TRACE_DONE,
	TRACE_DAMAGED, /* All that could be read was used. Of the next ones, nothing was. */
	TRACE_SKIPPED, /* A file that is no trace, and is not named like one. */
	TRACE_FAILED,
	TRACE_CRASHED,
	TRACE_TIMED_OUT,
	TRACE_STATUS_COUNT,
};

extern const char *const trace_status_names[TRACE_STATUS_COUNT];

struct trace_record {
	struct trace_label label;
	enum trace_status status;
	const char *machine;  /* The first, or NULL. */
	const char *message;  /* What is wrong, or NULL. */
	const char *warnings; /* A line for each, or NULL. */
	int64_t last;	      /* With label.first, the span of its events. */
	int64_t lost, gaps;
	int64_t events; /* -1 unless they were counted. */
};

/* What partials must share to be merged. */
struct partial_terms {
	const char *analysis;
	const char *options; /* Those that choose what is counted, as a shell takes them. */
	const char *field;   /* Of hist, or NULL. */
	bool has_periods, has_threshold;
};

struct total {
	const char *key;
	int64_t value;
};

/* Starts zeroed. */
struct partial {
	struct partial_terms terms;
	struct keys keys;
	struct groups groups; /* Without a spec if there are no rows. */
	bool has_scale;	      /* A trace has told what only its grouping knows. */
	VECTOR(struct trace_record *) traces;
	struct map used_traces; /* By id. */
	size_t counts[TRACE_STATUS_COUNT];
	VECTOR(struct total) totals;
	struct lists lists;
	uint64_t values; /* In all histograms read. */
	struct arena arena;

	/* The caller sets these first. */
	const string_list *by; /* If it is empty, the partials that are read must agree on one. */
	bool keeps_traces;     /* Apart, whatever the keys. */
};

/* Not needed before partial_read(), which takes the terms of the first that it reads. */
MUST_CHECK struct error *partial_begin(struct partial *partial, const struct partial_terms *terms);
void partial_free(struct partial *partial);

/* Copies @record. Returns NULL if it has results, and is there already. */
struct trace_record *partial_add_trace(struct partial *partial, const struct trace_record *record);
void partial_add_failure(struct partial *partial, const char *name, const char *machine,
			 enum trace_status status, const char *message);
void partial_add_total(struct partial *partial, const char *key, int64_t value);

/* What --each or --partial asks of every trace. */
struct partial_request {
	const struct analysis_type *type;
	struct analysis_options options;
	const char
		*selection; /* The options that choose events and spans, as a shell takes them. */
	bool adds_findings;
};

/* partial_begin() with the terms of @request, which must outlive @partial. */
MUST_CHECK struct error *partial_begin_request(struct partial *partial,
					       const struct partial_request *request);
/* Runs the analysis on the query's timeline, and adds that as one trace called @name. */
MUST_CHECK struct error *partial_analyze(struct partial *partial,
					 const struct partial_request *request, struct query *query,
					 const char *name);

static inline size_t partial_used(const struct partial *partial)
{
	return partial->counts[TRACE_DONE] + partial->counts[TRACE_DAMAGED];
}

/* Puts everything in an order that does not depend on that of merging. */
void partial_settle(struct partial *partial);

/*
 * Merges in all the partials of @file. One that was made otherwise is refused before any of it is
 * used; after any other failure, @partial is only fit to be freed.
 */
MUST_CHECK struct error *partial_read(struct partial *partial, const struct file *file);
MUST_CHECK struct error *partial_write(struct partial *partial, FILE *file);
/* @options has --hist and --only-slow. The result must not outlive @partial. */
struct result *partial_result(struct partial *partial, const struct analysis_options *options);
