/* Event classes with LTTng's names and fields, and the conversion of events to them. */
#pragma once

#include "export/model_export.h"

/* Values of prev_state, as Trace Compass understands them. */
enum {
	LTTNG_RUNNABLE = 0,
	LTTNG_INTERRUPTIBLE = 1,
	LTTNG_UNINTERRUPTIBLE = 2,
	LTTNG_STATE_UNKNOWN = 4,
	LTTNG_DEAD = 64,
	LTTNG_IDLE = 1026,
};

struct lttng_class {
	struct event_class *class;
	const struct field *payload; /* NULL if the recorded bytes serve as they are. */
	const struct field_origin *origins;
	const struct map *calls; /* For sys_enter and sys_exit: the named classes, by number. */
};

/* The value of one field of a synthetic event. */
struct lttng_value {
	int64_t number;
	const char *text;
};

/* These add a class to @trace, which owns it. @fields are as in schemas.h, with no FROM. */
const struct lttng_class *lttng_class_declare(struct source *trace, const char *name,
					      const char *fields);
const struct lttng_class *lttng_class_translate(struct source *trace,
						const struct event_class *recorded,
						const struct binding *binding);
void lttng_class_release(const struct lttng_class *class);

/* These two build a payload in @bytes, and set the data and the class of @event. */
void lttng_class_fill(const struct lttng_class *class, const struct lttng_value *values,
		      struct buffer *bytes, struct event *event);
/* @event starts as a copy of the recorded one, from @machine. */
void lttng_class_convert(const struct lttng_class *class, const struct binding *binding,
			 struct model *model, const struct machine *machine, struct buffer *bytes,
			 struct event *event);
