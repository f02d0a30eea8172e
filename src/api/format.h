/* The formats of the library's user, as one of Weft's own. */
#pragma once

#include "api/handles.h"

/* Starts zeroed. */
struct user_formats {
	struct format format; /* For open_options.first_format. */
	VECTOR(struct weft_format) given;
};

/* @formats ends with NULL, or is NULL. Free @all even if this fails. */
MUST_CHECK struct error *user_formats_init(struct user_formats *all,
					   const struct weft_format *const *formats);
void user_formats_free(struct user_formats *all);
