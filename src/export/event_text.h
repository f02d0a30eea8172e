/* Events as lines in babeltrace2's format. */
#pragma once

#include "timeline/timeline.h"

struct time_style {
	bool seconds; /* Show seconds even if the clock has a date. */
	bool date;    /* The day as well as the time of day. */
	bool utc;
	bool no_delta;
};

struct text_format;

/* The format may be used by several threads at once. */
struct text_format *text_format_create(const struct timeline *timeline, struct time_style style);
void text_format_destroy(struct text_format *format);

/* @previous is the time of the event before these, or TIME_MIN. */
void add_event_lines(struct buffer *out, const struct text_format *format,
		     struct event *const *events, size_t count, int64_t previous);
