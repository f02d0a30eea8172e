/*
 * Events and their classes. An event comes from a cursor, and its fields are read on demand.
 *
 *	const struct weft_class *type = weft_event_class(event);
 *	int64_t bytes;
 *
 *	if (weft_class_kind(type) == WEFT_KIND_EVENT && weft_event_integer(event, "bytes", &bytes))
 *		totals[weft_class_index(type)] += bytes;
 */
#ifndef WEFT_EVENT_H
#define WEFT_EVENT_H

#include <weft/timeline.h>

#ifdef __cplusplus
extern "C" {
#endif

struct weft_class;
struct weft_event;

/*
 * Event classes
 *
 * These are all that the sources declare, whether or not any such event was recorded. Several
 * may have one name.
 */

enum weft_kind {
	WEFT_KIND_EVENT = 0,
	/*
	 * Gaps: events are missing from the gap's own time until its field "end_ns". The field
	 * "events" counts them, or is 0 if nobody did. Damage also has a "message".
	 */
	WEFT_KIND_LOSS = 1,
	WEFT_KIND_DAMAGE = 2,
};

enum weft_value_type {
	WEFT_VALUE_NONE = 0, /* There is no such field. */
	WEFT_VALUE_SIGNED = 1,
	WEFT_VALUE_UNSIGNED = 2,
	WEFT_VALUE_REAL = 3,
	WEFT_VALUE_TEXT = 4,
	WEFT_VALUE_COMPOUND = 5, /* An array, a structure or a variant. */
};

size_t weft_timeline_class_count(const struct weft_timeline *timeline);
/* NULL past the last. */
const struct weft_class *weft_timeline_class(const struct weft_timeline *timeline, size_t index);

/* Its index on the timeline, for tables of your own. */
size_t weft_class_index(const struct weft_class *event_class);
/* As recorded: "sched:sched_switch" in perf.data, "sched_switch" in trace.dat. */
const char *weft_class_name(const struct weft_class *event_class);
enum weft_kind weft_class_kind(const struct weft_class *event_class);
const struct weft_source *weft_class_source(const struct weft_class *event_class);
/* The name of the payload's field at @index, or NULL past the last. */
const char *weft_class_field_name(const struct weft_class *event_class, size_t index);
enum weft_value_type weft_class_field_type(const struct weft_class *event_class, const char *field);

/*
 * Events
 */

/* A CPU, thread, process, VM or vCPU that is not known. */
#define WEFT_NO_ID (-1)
/* The VM of Xen's idle vCPUs. */
#define WEFT_XEN_IDLE 0x7fff

const struct weft_class *weft_event_class(const struct weft_event *event);
/* 0 in a trace that has no clock. */
int64_t weft_event_time(const struct weft_event *event);
int32_t weft_event_cpu(const struct weft_event *event);

/*
 * The thread that it happened in, found by following the scheduler where the record does not say.
 * Xen has no thread ids: its threads are vCPUs, with names such as "d1v0".
 */
int32_t weft_event_tid(const struct weft_event *event);
int32_t weft_event_pid(const struct weft_event *event);
/* NULL if it is not known. The address stands for the name until the cursor ends or seeks. */
const char *weft_event_comm(const struct weft_event *event);
/* For a context switch, the thread that takes over the CPU; else WEFT_NO_ID. */
int32_t weft_event_next_tid(const struct weft_event *event);

/* Xen's domain, or under KVM the process id of the VMM. */
int32_t weft_event_vm(const struct weft_event *event);
int32_t weft_event_vcpu(const struct weft_event *event);

/*
 * A field is named as in a filter: "next_comm", or "vcpu.domain" inside a structure. It is looked
 * for in the payload, and then in the contexts. An array's element is "args[2]". Each function
 * gives false or NULL if the event has no such field, or none of that type.
 */

/* Cast the value to uint64_t if the field is unsigned. */
bool weft_event_integer(const struct weft_event *event, const char *field, int64_t *value);
/* An integer is converted. */
bool weft_event_real(const struct weft_event *event, const char *field, double *value);
/* Text as it was recorded; any other field as "weft print" shows it. */
char *weft_event_text(const struct weft_event *event, const char *field);
/* The number of an array's elements. */
bool weft_event_length(const struct weft_event *event, const char *field, size_t *length);
/* The whole payload as "weft print" shows it, less the outer braces: "fd = 3, count = 512". */
char *weft_event_payload_text(const struct weft_event *event);

/*
 * Locators
 *
 * Keep eight bytes in place of an event, and fetch it when it is wanted. An event has one locator,
 * whichever cursor gave it. It means nothing on another timeline.
 */

/* Of the events of a cursor that has a selection. */
#define WEFT_NO_LOCATOR UINT64_MAX

uint64_t weft_event_locator(const struct weft_event *event);
/*
 * The event lasts until the next fetch. NULL if there is none such, as when the file has changed.
 * Events near those that were fetched last come from memory.
 *
 * The scheduler is not followed, so the thread, its name and the VM are known only as far as the
 * record itself has them. Keep those when the cursor gives them.
 */
const struct weft_event *weft_timeline_fetch(struct weft_timeline *timeline, uint64_t locator);

#ifdef __cplusplus
}
#endif

#endif
