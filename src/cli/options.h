/* Every option of every command, in one table that also gives the help. */
#pragma once

#include <stdio.h>

#include "align/align.h"
#include "analysis/analysis.h"
#include "export/event_text.h"
#include "formats/format.h"
#include "query/window.h"
#include "record/record.h"

/* A command takes the options of its groups. */
enum option_group {
	GROUP_INPUT = 1 << 0,
	GROUP_CLOCKS = 1 << 1,
	GROUP_SELECTION = 1 << 2,
	GROUP_OUTPUT = 1 << 3,
	GROUP_TABLE = 1 << 4,
	GROUP_PRINT = 1 << 5,
	GROUP_MERGE = 1 << 6,
	GROUP_ROWS = 1 << 7, /* --by, --interval */
	GROUP_DURATIONS = 1 << 8,
	GROUP_EXITS = 1 << 9,
	GROUP_SPANS = 1 << 10, /* --span, --match */
	GROUP_HIST = 1 << 11,
	GROUP_WHY = 1 << 12,
	GROUP_REPORT = 1 << 13,
	GROUP_LIVE = 1 << 16,
	GROUP_FOLDED = 1 << 17,
	GROUP_TOP = 1 << 21,
	GROUP_VIEW = 1 << 22,
	GROUP_RECORD = 1 << 24,
	GROUP_SNAPSHOT = 1 << 25,
	GROUP_EACH = 1 << 28,
	GROUP_COMBINE = 1 << 29,
};

#define GROUPS_READING (GROUP_INPUT | GROUP_CLOCKS | GROUP_SELECTION | GROUP_LIVE)
#define GROUPS_RESULT (GROUPS_READING | GROUP_OUTPUT | GROUP_TABLE)

/* A number that was not given. */
#define NOT_GIVEN (-1)

struct live_typed {
	bool is_local, from_start, never_follows;
	const char *save;
	int64_t max_delay;
};

struct options {
	string_list traces;  /* All arguments that are not options, and those of -i. */
	string_list command; /* With --live or ssh://, those after "--". */
	bool help;

	int64_t threads;
	string_list symbol_paths;
	struct open_options open;
	const char *map;
	struct align_options align;
	struct window_options window;
	struct filter_options filter;

	bool json, csv;
	const char *sort;
	int64_t limit;

	struct time_style time;
	bool internal;

	const char *output, *format;
	bool force, split;

	const char *html;

	const char *history;

	int64_t port, cache_mb;
	bool opens_no_browser;

	struct live_typed live;
	struct record_options record;
	bool list;

	struct analysis_options analysis;

	bool each, partial, findings;
	int64_t each_timeout;
	const char *trace_name;

	bool slowest;
	int64_t rank;
	const char *instance;
};

/* @arguments[0] is the command's name. Free @options even if this fails. */
MUST_CHECK struct error *options_parse(struct options *options, unsigned groups, int count,
				       char **arguments);
void options_free(struct options *options);
/* The options of @groups that take text, and then the traces, as a shell would take them again. */
void options_spell(const struct options *options, unsigned groups, struct buffer *out);
void options_write_help(FILE *file, unsigned groups);

struct option_help {
	const char *heading;
	char letter; /* Or 0. */
	const char *name, *argument, *help;
	bool repeats;
};

/* Gives the options of @groups in turn, and then false. @next starts at 0. */
bool options_next_help(unsigned groups, size_t *next, struct option_help *help);
