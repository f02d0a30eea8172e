/* Whether one comparison holds. */
#pragma once

#include "model/accessor.h"
#include "query/expression.h"

bool holds_for_integer(const struct comparison *comparison, __int128 integer);
bool holds_for_text(const struct comparison *comparison, struct text text);
/* A number also answers to its names, and an array holds if any element does. */
bool holds_for_value(const struct comparison *comparison, struct field_value value,
		     const struct event *event);
/* For a thing with several names, such as a VM. A negative @number or NULL name is not tried. */
bool holds_for_any(const struct comparison *comparison, int64_t number, const char *const *names,
		   size_t count);
