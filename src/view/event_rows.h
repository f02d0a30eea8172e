/* Events as the list shows them. */
#pragma once

#include "timeline/timeline.h"

/* Those of a TraceEvent, less its id, time and track. */
void add_event_members(struct buffer *out, const struct timeline *timeline,
		       const struct event *event);
/* Whether its name, its thread's or a field as "name = value" holds @text, in any case. */
bool event_holds_text(const struct event *event, const char *text, struct buffer *scratch);
