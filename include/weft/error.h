/*
 * Errors. A function that can fail returns one, which you free, or NULL on success. When it fails,
 * the handle that it would have given is NULL.
 *
 *	struct weft_error *error = weft_timeline_open(paths, NULL, &timeline);
 *
 *	if (error) {
 *		fprintf(stderr, "%s\n%s", weft_error_message(error), weft_error_advice(error));
 *		weft_error_free(error);
 *	}
 *
 * A damaged trace is no error, if any of it can be read: see weft_timeline_message().
 */
#ifndef WEFT_ERROR_H
#define WEFT_ERROR_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

#define WEFT_MUST_CHECK __attribute__((__warn_unused_result__))

struct weft_error;

/* These are also the command's exit statuses. */
enum weft_code {
	WEFT_ERROR_FAILED = 1, /* The input or the system is at fault. */
	WEFT_ERROR_USAGE = 2,  /* The request is. */
};

enum weft_code weft_error_code(const struct weft_error *error);
/* One line, from the place to the cause, which is safe to show on a terminal. */
const char *weft_error_message(const struct weft_error *error);
/* Whole lines that say more, such as how to record what an analysis needs; or "". */
const char *weft_error_advice(const struct weft_error *error);
void weft_error_free(struct weft_error *error);

/* For a callback to fail with. Its code is WEFT_ERROR_FAILED. */
__attribute__((__format__(__printf__, 1, 2))) struct weft_error *
weft_error_create(const char *format, ...);

/* A copy of @text with its control characters escaped. Names and fields come as recorded. */
char *weft_printable(const char *text);

#ifdef __cplusplus
}
#endif

#endif
