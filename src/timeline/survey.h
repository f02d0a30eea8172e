/*
 * What a source's own events show about the parts of the machine that it did not record. The model
 * finds this out (see model/survey.c), and the trace keeps it for later runs.
 */
#pragma once

#include "base/map.h"
#include "base/vector.h"

/* Events are missing on @cpu after @begin and before @end, though the tracer reported no loss. */
struct inferred_gap {
	int64_t begin, end; /* On the timeline. */
	int32_t cpu;
	bool is_usual; /* The tracer's start or stop caused it, so it needs no warning. */
};

struct source_survey {
	bool is_complete; /* If false, only the first events were read, and had no gaps. */
	bool found_gaps;  /* Other than as the tracer started. */
	VECTOR(struct inferred_gap) gaps;
	VECTOR(int64_t) last_events; /* By CPU; TIME_MIN for one that has none. */

	/* A filter hid the switches of all threads but the @followed ones, which are by tid. */
	bool follows_some_tasks;
	/* The filter kept the switches to those threads, as well as from them. */
	bool sees_arrivals;
	struct map followed;

	int32_t missing_cpu; /* One that threads were sent to and that has no events; or NO_ID. */
	/* By tid, the threads that are known to have used such a CPU. */
	struct map missing_cpu_threads;

	unsigned unusable; /* A bit for each family of which a filter kept too little. */
	struct source_survey
		*older; /* The one that this replaced, which an unfinished run may still use. */
};

/* Also frees the older ones. */
void survey_destroy(struct source_survey *survey);
