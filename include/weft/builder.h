/*
 * A builder makes a source from events of your own. Begin an event, add its fields, and commit it.
 * Nothing is declared: events with the same name and fields share a class. They may come in any
 * order, and are sorted in a temporary file.
 *
 *	struct weft_builder *builder;
 *	struct weft_error *error = weft_builder_create("deploys", &builder);
 *
 *	weft_builder_begin(builder, "deploy", time);
 *	weft_builder_add_text(builder, "version", "2.4.1");
 *	error = weft_builder_commit(builder);
 *
 * To inject them, open them with a trace; or alone, to make a trace. Then read or write it all.
 *
 *	struct weft_builder *injected[] = { builder, NULL };
 *	struct weft_open_options options = { .size = sizeof(options), .injected = injected };
 *
 *	error = weft_timeline_open(paths, &options, &timeline);
 *	weft_builder_free(builder);
 *	error = weft_timeline_write(timeline, "annotated", NULL);
 *
 * Events that are named and shaped as the kernel's, such as sched_switch, or as X_begin and X_end,
 * mean the same to the analyses.
 */
#ifndef WEFT_BUILDER_H
#define WEFT_BUILDER_H

#include <weft/event.h>

#ifdef __cplusplus
extern "C" {
#endif

/* @name stands for the source's path. */
WEFT_MUST_CHECK struct weft_error *weft_builder_create(const char *name,
						       struct weft_builder **builder);
/* Opening takes its events, and may do so even if it fails. The builder can then only be freed. */
void weft_builder_free(struct weft_builder *builder);

enum weft_clock {
	/*
	 * Injected events are on the timeline as they are, and of the first source's machine unless
	 * you name another. A format's take another trace's clock if they lie within that trace.
	 */
	WEFT_CLOCK_DEFAULT = 0,
	WEFT_CLOCK_MONOTONIC = 1,
	WEFT_CLOCK_MONOTONIC_RAW = 2,
	WEFT_CLOCK_BOOTTIME = 3,
	WEFT_CLOCK_REALTIME = 4,
	WEFT_CLOCK_TSC = 5,    /* Times are cycles of x86's counter. */
	WEFT_CLOCK_CYCLES = 6, /* Times are cycles of some other counter. */
};

/* Times are nanoseconds, unless they are cycles. Then @hz is their rate, or 0 if unknown. */
void weft_builder_set_clock(struct weft_builder *builder, enum weft_clock clock, uint64_t hz);
/* The host name, and the contents of /proc/sys/kernel/random/boot_id. Either may be NULL. */
void weft_builder_set_machine(struct weft_builder *builder, const char *name, const char *boot_id);

/* Drops an event that was not committed. */
void weft_builder_begin(struct weft_builder *builder, const char *name, int64_t time);
/* By default these are WEFT_NO_ID and NULL. */
void weft_builder_set_cpu(struct weft_builder *builder, int32_t cpu);
void weft_builder_set_thread(struct weft_builder *builder, int32_t pid, int32_t tid,
			     const char *comm);
void weft_builder_add_signed(struct weft_builder *builder, const char *field, int64_t value);
void weft_builder_add_unsigned(struct weft_builder *builder, const char *field, uint64_t value);
void weft_builder_add_real(struct weft_builder *builder, const char *field, double value);
/* A NULL @text is an empty one. */
void weft_builder_add_text(struct weft_builder *builder, const char *field, const char *text);
/*
 * Reports whatever was wrong with the calls since the last commit, and then drops the event. It may
 * have 1,000 fields and 1 MiB of text.
 */
WEFT_MUST_CHECK struct weft_error *weft_builder_commit(struct weft_builder *builder);

/* Events are missing from @begin until @end. Analyses then believe nothing that spans the gap. */

/* The tracer lost them. @events is 0 if nobody counted. */
WEFT_MUST_CHECK struct weft_error *
weft_builder_mark_loss(struct weft_builder *builder, int64_t begin, int64_t end, uint64_t events);
/* They are unreadable. The message becomes "PATH: offset N: CAUSE". */
WEFT_MUST_CHECK struct weft_error *weft_builder_mark_damage(struct weft_builder *builder,
							    int64_t begin, int64_t end,
							    uint64_t offset, const char *cause);

#ifdef __cplusplus
}
#endif

#endif
