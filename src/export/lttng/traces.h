/* The traces of an export, as the sources of a second timeline, which the CTF writer is given. */
#pragma once

#include "export/lttng/classes.h"

/* Events that Weft makes up, and the fields that lttng_class_fill() takes for each. */
enum made_event {
	MADE_SWITCH,	 /* LTTng's seven. */
	SUPPLIED_SWITCH, /* Those, and a mark that no switch was recorded here. */
	MADE_WAKING,	 /* comm, tid, prio, target_cpu */
	MADE_DUMP_START,
	MADE_DUMP, /* tid, pid, ppid, name, status */
	MADE_DUMP_END,
	MADE_COUNT,
};

struct machine_traces {
	struct source *kernel, *userspace; /* Either may be NULL. */
	const struct lttng_class *made[MADE_COUNT];
};

struct lttng_traces {
	struct timeline *timeline;
	struct machine_traces *machines;    /* By the index of the recorded machine. */
	const struct lttng_class **classes; /* By recorded slot; NULL for what is not an event. */
	size_t class_count;
};

void lttng_traces_init(struct lttng_traces *traces, const struct query *query);
void lttng_traces_free(struct lttng_traces *traces);
