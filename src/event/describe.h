/* What a value stands for: its labels, its symbol, or its name in Xen. */
#pragma once

#include "event/event.h"

static inline bool field_may_have_name(const struct field *field)
{
	return field->labels || field->display >= DISPLAY_SYMBOL;
}

/*
 * Adds the name of the value of @field, which is a member of @parent in @event. Returns false, with
 * nothing added, if it has none. The name is text from the trace, and is not escaped.
 */
bool field_describe(const struct field *field, struct view parent, const struct event *event,
		    struct buffer *out);
