/*
 * libweft: read traces of any format, on one clock.
 *
 *	const char *paths[] = { "host.dat", "guest.dat", NULL };
 *	struct weft_timeline *timeline;
 *	struct weft_error *error = weft_timeline_open(paths, NULL, &timeline);
 *
 *	if (error) {
 *		fprintf(stderr, "%s\n", weft_error_message(error));
 *		weft_error_free(error);
 *		return 1;
 *	}
 *	struct weft_cursor *cursor = weft_cursor_open(timeline);
 *
 *	for (const struct weft_event *event; (event = weft_cursor_next(cursor));)
 *		puts(weft_class_name(weft_event_class(event)));
 *	weft_cursor_close(cursor);
 *	weft_timeline_close(timeline);
 *
 * Build with $(pkg-config --cflags --libs weft).
 *
 * A const pointer is borrowed: it lasts as long as its timeline, unless its function says less.
 * A char * is the caller's to free(). Every function that closes or frees takes NULL.
 *
 * One thread at a time may use a timeline and what comes from it. Timelines share nothing.
 * Running out of memory ends the process; no size in a file can cause that.
 */
#ifndef WEFT_WEFT_H
#define WEFT_WEFT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct weft_error;
struct weft_timeline;
struct weft_source;
struct weft_class;
struct weft_cursor;
struct weft_event;

/* Of the library that is running: "0.1.0". */
const char *weft_version(void);

/*
 * Errors
 *
 * A function that can fail returns an error, or NULL on success. Only opening can: whatever is
 * unreadable after that becomes an event of the kind WEFT_KIND_DAMAGE, and reading goes on.
 */

enum weft_error_code {
	WEFT_ERROR_FAILED = 1, /* The input or the system is at fault. */
	WEFT_ERROR_USAGE = 2,  /* The request is. */
};

enum weft_error_code weft_error_code(const struct weft_error *error);
/* One line, which lasts as long as the error. It may quote the trace: see weft_printable(). */
const char *weft_error_message(const struct weft_error *error);
void weft_error_free(struct weft_error *error);

/* A copy of @text with its control characters escaped, for showing on a terminal. */
char *weft_printable(const char *text);

/*
 * Timelines
 *
 * A timeline is some traces with their clocks related. Its times are nanoseconds on the first
 * trace's clock.
 */

/*
 * Set .size, and leave zero what you do not need. Later versions add members at the end.
 *
 *	const char *rates[] = { "trace.xen=2445.4M", NULL };
 *	struct weft_open_options options = { .size = sizeof(options), .rates = rates };
 *
 * Each list ends with NULL, and holds what the command's option of that name takes.
 */
struct weft_open_options {
	size_t size;
	size_t threads;		     /* -j, counting the caller. 0 goes by the number of CPUs. */
	const char *const *rates;    /* --hz [SOURCE=]RATE */
	const char *const *offsets;  /* --offset SOURCE=DURATION */
	const char *const *orders;   /* --order 'A.f < B.g < C.h' */
	const char *const *machines; /* --machine-of SOURCE=NAME */
	const char *const *symbols;  /* --symbols PATH */
};

/* Whether @path is a file or folder that looks like a trace, sound or not. It reads no pipe. */
bool weft_is_trace(const char *path);

/* @paths ends with NULL. @options may be NULL. Neither is used after the call. */
struct weft_error *weft_timeline_open(const char *const *paths,
				      const struct weft_open_options *options,
				      struct weft_timeline **timeline);
/* Close its cursors first. */
void weft_timeline_close(struct weft_timeline *timeline);

/* The times of the first and last events. Returns false if there are no events. */
bool weft_timeline_span(const struct weft_timeline *timeline, int64_t *first, int64_t *last);

enum weft_level {
	WEFT_LEVEL_NOTE = 0,	/* Something was assumed. */
	WEFT_LEVEL_WARNING = 1, /* The tracer lost events, or times may be wrong. */
	WEFT_LEVEL_DAMAGE = 2,	/* Part of a file is unreadable. */
};

/*
 * What the command would write on standard error: the message at @index, or NULL past the last.
 * The list only grows. Damage joins it when a cursor meets it, and the sums of loss when a cursor
 * has read everything. @level may be NULL.
 */
const char *weft_timeline_warning(const struct weft_timeline *timeline, size_t index,
				  enum weft_level *level);

/*
 * Sources
 *
 * A source is one recording of one machine. They are in the order of the paths; a folder or a
 * merged trace may hold several.
 */

size_t weft_timeline_source_count(const struct weft_timeline *timeline);
/* NULL past the last. */
const struct weft_source *weft_timeline_source(const struct weft_timeline *timeline, size_t index);

/* The index, in the list that was opened, of the path that holds it. */
size_t weft_source_input(const struct weft_source *source);
/* For a source in a merged trace, the path that it was first read from. */
const char *weft_source_path(const struct weft_source *source);
/* "ctf", "perf", "trace.dat", "xen" ... */
const char *weft_source_format(const struct weft_source *source);
/* The rate taken for a clock that counts cycles; 0 for any other. */
uint64_t weft_source_hz(const struct weft_source *source);
/* CPUs and thread ids belong to a machine. Machines are numbered from 0. */
size_t weft_source_machine(const struct weft_source *source);
/* NULL if nothing names it. */
const char *weft_source_machine_name(const struct weft_source *source);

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

enum weft_type {
	WEFT_TYPE_NONE = 0, /* There is no such field. */
	WEFT_TYPE_SIGNED = 1,
	WEFT_TYPE_UNSIGNED = 2,
	WEFT_TYPE_REAL = 3,
	WEFT_TYPE_TEXT = 4,
	WEFT_TYPE_COMPOUND = 5, /* An array, a structure or a variant. */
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
const char *weft_class_field(const struct weft_class *event_class, size_t index);
enum weft_type weft_class_field_type(const struct weft_class *event_class, const char *field);

/*
 * Cursors
 *
 * A cursor gives the events and gaps of all sources in time order, in memory that does not grow
 * with them. An event that is stamped earlier than one before it in its own stream keeps its
 * place and its time. A timeline may have any number of cursors.
 */

/* It starts before the first event. */
struct weft_cursor *weft_cursor_open(struct weft_timeline *timeline);
void weft_cursor_close(struct weft_cursor *cursor);
/* NULL at the end. The event lasts until the next call on this cursor. */
const struct weft_event *weft_cursor_next(struct weft_cursor *cursor);
/*
 * Goes on, forward or back, with what is stamped @time or later. INT64_MIN is the start. It reads
 * back only to each CPU's last switch, so what earlier events said of a thread may be unknown.
 */
void weft_cursor_seek(struct weft_cursor *cursor, int64_t time);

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
 * for in the payload, and then in the contexts. Each function gives false or NULL if the event has
 * no such field, or none of that type.
 */

/* Cast the value to uint64_t if the field is unsigned. */
bool weft_event_integer(const struct weft_event *event, const char *field, int64_t *value);
/* An integer is converted. */
bool weft_event_real(const struct weft_event *event, const char *field, double *value);
/* Text as it was recorded; any other field as "weft print" shows it. */
char *weft_event_text(const struct weft_event *event, const char *field);
/* The whole payload as "weft print" shows it, less the outer braces: "fd = 3, count = 512". */
char *weft_event_payload_text(const struct weft_event *event);

/*
 * Locators
 *
 * Keep eight bytes in place of an event, and fetch it when it is wanted. An event has one locator,
 * whichever cursor gave it. It means nothing on another timeline.
 */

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
