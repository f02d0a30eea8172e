/* The traces to be written. They are the sources of a second timeline, for the CTF writer. */
#pragma once

#include "export/lttng/classes.h"

/* Events that the export adds, and the fields that lttng_class_fill() takes for each. */
enum synthetic_event {
	SYNTHETIC_SWITCH, /* The seven fields of LTTng's sched_switch. */
	SUPPLIED_SWITCH,  /* The same, and a flag: no switch was recorded here. */
	SYNTHETIC_WAKING, /* comm, tid, prio, target_cpu */
	SYNTHETIC_DUMP_START,
	SYNTHETIC_DUMP, /* tid, pid, ppid, name, status */
	SYNTHETIC_DUMP_END,
	SYNTHETIC_COUNT,
};

struct machine_traces {
	struct source *kernel, *userspace; /* Either may be NULL. */
	const struct lttng_class *synthetic[SYNTHETIC_COUNT];
};

struct lttng_traces {
	struct timeline *timeline;
	struct machine_traces *machines;    /* By the index of the recorded machine. */
	const struct lttng_class **classes; /* By recorded slot; NULL for what is not an event. */
	size_t class_count;
};

void lttng_traces_init(struct lttng_traces *traces, const struct query *query);
void lttng_traces_free(struct lttng_traces *traces);
