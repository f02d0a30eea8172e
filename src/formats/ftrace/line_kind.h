/* Classifies one line of text, without looking at the others. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define DUMP_HEADING "Dumping ftrace buffer:"

enum line_kind {
	LINE_UNKNOWN,
	LINE_HEADING, /* A comment, a rule, or one of trace-cmd's opening lines. */
	LINE_EVENT,
	LINE_KIND_COUNT,
};

enum line_kind line_kind(const char *line);
/* Whether text is ftrace's, by how many of its first lines are of each kind. */
static inline bool lines_are_ftrace(const unsigned counts[static LINE_KIND_COUNT])
{
	return counts[LINE_EVENT] && 4 * counts[LINE_EVENT] >= counts[LINE_UNKNOWN];
}

/* False unless it is an event's line, and has a time. */
bool line_time(const char *line, int64_t *time);

/* These two take a line without its console's prefix. */
bool line_is_heading(const char *line);
/* The kernel's "CPU:0 [LOST 12 EVENTS]" and trace-cmd's "CPU:0 [12 EVENTS DROPPED]". */
bool line_loss(const char *line, int32_t *cpu, uint64_t *count);
