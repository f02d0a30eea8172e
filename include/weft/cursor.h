/*
 * A cursor gives the events and gaps of all sources in time order, in memory that does not grow
 * with them. A timeline may have any number of cursors.
 *
 *	struct weft_selection selection = { .size = sizeof(selection), .begin = "-2s",
 *					    .filter = "name == sched_switch && next_comm ~ qemu*" };
 *	struct weft_cursor *cursor;
 *	struct weft_error *error = weft_cursor_open(timeline, &selection, &cursor);
 *
 *	if (error)
 *		return error;
 *	for (const struct weft_event *event; (event = weft_cursor_next(cursor));)
 *		printf("%" PRId64 "\n", weft_event_time(event));
 *	weft_cursor_close(cursor);
 *
 * Reading cannot fail: what is unreadable becomes a gap, and reading goes on. An event that is
 * stamped earlier than one before it in its own stream keeps its place and its time.
 */
#ifndef WEFT_CURSOR_H
#define WEFT_CURSOR_H

#include <weft/event.h>

#ifdef __cplusplus
extern "C" {
#endif

struct weft_cursor;

/* Nanoseconds on the timeline, both inclusive. INT64_MIN and INT64_MAX leave an end open. */
struct weft_window {
	int64_t begin, end;
};

/* Which events to read, analyze or write. All that is set must hold. */
struct weft_selection {
	size_t size;

	const struct weft_window *window;
	const char *begin;  /* --begin T: "93.813", "+1.5s", "-2ms", or a date */
	const char *end;    /* --end T */
	const char *length; /* --for D */

	const char *filter;   /* --filter EXPR */
	const char *events;   /* --event GLOB,... */
	const char *pids;     /* --pid 12,40-45 */
	const char *tids;     /* --tid LIST */
	const char *comms;    /* --comm GLOB,... */
	const char *cpus;     /* --cpu LIST */
	const char *vms;      /* --vm VM,... */
	const char *vcpus;    /* --vcpu LIST */
	const char *machines; /* --machine GLOB,... */
};

/*
 * It starts before the first event. The gaps that touch the window come whatever the filter. Only
 * a cursor whose @selection is NULL gives events that have locators.
 */
WEFT_MUST_CHECK struct weft_error *weft_cursor_open(struct weft_timeline *timeline,
						    const struct weft_selection *selection,
						    struct weft_cursor **cursor);
void weft_cursor_close(struct weft_cursor *cursor);
/* NULL at the end. The event lasts until the next call on this cursor. */
const struct weft_event *weft_cursor_next(struct weft_cursor *cursor);
/*
 * Goes on, forward or back, with what is stamped @time or later, and gaps that reach it. INT64_MIN
 * is the start. Like a window, it reads back only to each CPU's last switch, so what earlier events
 * said of a thread may be unknown.
 */
void weft_cursor_seek(struct weft_cursor *cursor, int64_t time);

#ifdef __cplusplus
}
#endif

#endif
