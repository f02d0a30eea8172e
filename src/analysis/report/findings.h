/* From each analysis's table to the few rows that somebody should look at. */
#pragma once

#include "analysis/analysis.h"

struct report_finding {
	const char *kind;
	int64_t weight; /* The time that it cost, or that an error is taken to be worth. */
	int64_t time, duration;
	bool is_unfinished; /* So the duration is a lower bound. */
	struct cell machine, tid, comm;
	const struct table *histogram; /* Of its like, in the analysis's result. May be NULL. */
	const char *text;	       /* A sentence, less its time and its full stop. */
	const char *command;	       /* Less "weft" and the traces. */
};

struct report_findings {
	const struct timeline *timeline;
	struct result *strings; /* Keeps the text. */
	VECTOR(struct report_finding) list;
	string_list unjudged; /* What may or may not be wrong: sentences, less their full stops. */
	bool has_only_open_spans;
	const struct table *vcpus; /* So that their waits are not found twice. */
};

struct report_rule {
	const char *subject; /* "VM exits"; NULL for a second look at the one before. */
	const struct analysis_type *analysis;
	const char *by;
	int64_t threshold; /* For the analysis's slow list, or -1. */
	void (*find)(struct report_findings *findings, const struct result *result);
	const char *measures[3]; /* The columns of its rows that add up to the time measured. */
};

#define RULE_COUNT 8

extern const struct report_rule rules[RULE_COUNT];
