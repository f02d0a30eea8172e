/* Events as the list shows them. */
#pragma once

#include "timeline/timeline.h"

/* Adds the JSON members of api.ts's TraceEvent, except its id, time and track. */
void add_event_members(struct buffer *out, const struct timeline *timeline,
		       const struct event *event);
/* Whether @text is in the event's name, its thread's name or its payload, ignoring case. */
bool event_holds_text(const struct event *event, const char *text, struct buffer *scratch);
