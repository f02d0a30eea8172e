/*
 * Writing a timeline as one trace, as "weft merge" does.
 *
 *	struct weft_selection selection = { .size = sizeof(selection), .begin = "-2s" };
 *	struct weft_write_options options = { .size = sizeof(options), .selection = &selection,
 *					      .format = "perfetto" };
 *	struct weft_error *error = weft_timeline_write(timeline, "end.pftrace", &options);
 *
 * The output is built under a temporary name, so nothing is left if it fails. For a trace with
 * events of your own, see builder.h.
 */
#ifndef WEFT_WRITE_H
#define WEFT_WRITE_H

#include <weft/cursor.h>

#ifdef __cplusplus
extern "C" {
#endif

struct weft_write_options {
	size_t size;
	const struct weft_selection *selection;

	const char *format; /* --format: "ctf" (the default), "lttng", "perfetto" or "sqlite" */
	bool force;	    /* --force */
	bool split;	    /* --split */
	const char *const *spans; /* --span 'BEGIN..END' */
	const char *match;	  /* --match FIELD */

	/* Asked every few thousand events, on the calling thread. True makes the writing fail. */
	bool (*should_stop)(void *context);
	void *context;
};

WEFT_MUST_CHECK struct weft_error *weft_timeline_write(struct weft_timeline *timeline,
						       const char *path,
						       const struct weft_write_options *options);

#ifdef __cplusplus
}
#endif

#endif
