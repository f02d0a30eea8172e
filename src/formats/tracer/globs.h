/* The globs of WEFT_EVENTS. Part of libweft-tracer too, and safe in a signal handler. */
#pragma once

#include <stdbool.h>

/*
 * @glob ends at a comma or a space, and knows * and ?. It may leave out the provider, and may name
 * a span for both of its events.
 */
bool weft_glob_fits(const char *glob, const char *event);
/* The last glob that fits decides. One that begins with ! leaves out. */
bool weft_globs_choose(const char *globs, const char *event);
