/*
 * What is asked of an analysis. The command, the library and the viewer's server each fill in a
 * struct analysis_options, and give it to analyze().
 */
#pragma once

#include "query/filter.h"

struct groups;
struct measurement;

/* A number or a duration that the user did not give. */
#define NOT_GIVEN (-1)

struct analysis_options {
	string_list by;
	int64_t interval, threshold;
	bool only_slow, hist, include_idle;
	string_list spans;
	const char *match;
	bool folded;
	/* For hist. */
	const char *field, *linear;
	string_list syscalls;
	/* For why. */
	bool explains_slowest;
	int64_t rank;
	const char *instance;

	/* The caller sets the rest; analysis_option_rows has no row for them. */
	int64_t limit;			     /* Of report's findings and why's causes; 0 for all. */
	const struct filter_options *filter; /* What the query's filter was made from. */
	const char *arguments; /* The traces and their options, for the commands that report
				  suggests. */
	bool has_plots;	       /* Makes report add the table "activity". */
	bool skips_functions;
	size_t slowest; /* With no threshold, the slow list has this many, the slowest first. */
	/* If set, this gets each measurement that is past the threshold, and no table is kept. */
	void (*on_slow)(void *context, const struct measurement *measurement);
	/* With on_slow: the same for those that analysis_type.list_unfinished() finds. */
	void (*on_unfinished)(void *context, const struct measurement *measurement);
	void *context;
	struct groups *groups; /* If set, an aggregator's rows go here, and not in the result. */
};

#define DEFAULT_ANALYSIS_OPTIONS                                                                   \
	((struct analysis_options){ .interval = NOT_GIVEN,                                         \
				    .threshold = NOT_GIVEN,                                        \
				    .rank = NOT_GIVEN,                                             \
				    .limit = NOT_GIVEN })

/* An analysis or a command takes the options of its groups. cli/options.h has more groups. */
enum analysis_option_group {
	GROUP_SELECTION = 1 << 0, /* The window and the filter. */
	GROUP_TABLE = 1 << 1,	  /* --sort */
	GROUP_EACH = 1 << 2,	  /* --each and --partial */
	GROUP_COMBINE = 1 << 3,	  /* Those that also apply to partial results. */
	GROUP_ROWS = 1 << 4,	  /* --by and --interval */
	GROUP_DURATIONS = 1 << 5, /* --threshold, --only-slow and --hist */
	GROUP_SPANS = 1 << 6,	  /* --span and --match */
	GROUP_EXITS = 1 << 7,
	GROUP_FOLDED = 1 << 8,
	GROUP_HIST = 1 << 9,
	GROUP_WHY = 1 << 10,
	GROUP_REPORT = 1 << 11,
};

/* The groups of every analysis that has an aggregator, and a line for its description. */
#define GROUPS_AGGREGATED                                                                          \
	(GROUP_SELECTION | GROUP_TABLE | GROUP_EACH | GROUP_ROWS | GROUP_DURATIONS)
#define COMMON_KEYS_HELP                                                                           \
	"--by also takes thread, process, comm, cpu, vm, vcpu and machine, or several.\n"

enum option_type {
	OPTION_FLAG,	 /* bool */
	OPTION_TEXT,	 /* const char * */
	OPTION_LIST,	 /* string_list: it may be repeated. */
	OPTION_NUMBER,	 /* int64_t, or NOT_GIVEN */
	OPTION_DURATION, /* The same. */
};

struct option_row {
	unsigned groups;
	char letter; /* Or 0. */
	const char *name, *argument;
	enum option_type type;
	size_t offset; /* Of its member in the structure that the table fills. */
	const char *help;
};

/* The argument, type and offset of a row. A table first defines OPTIONS_TYPE as its structure. */
#define FLAG_IN(member) NULL, OPTION_FLAG, offsetof(OPTIONS_TYPE, member)
#define TEXT_IN(argument, member) argument, OPTION_TEXT, offsetof(OPTIONS_TYPE, member)
#define LIST_IN(argument, member) argument, OPTION_LIST, offsetof(OPTIONS_TYPE, member)
#define NUMBER_IN(argument, member) argument, OPTION_NUMBER, offsetof(OPTIONS_TYPE, member)
#define DURATION_IN(member) "D", OPTION_DURATION, offsetof(OPTIONS_TYPE, member)

extern const struct option_row analysis_option_rows[];
extern const size_t analysis_option_count;

/* Parses @text into the row's member, and borrows it. False if a number or duration is malformed.
 */
bool option_store(const struct option_row *row, void *options, const char *text);
/* The same for the row of analysis_option_rows that has this name. */
bool analysis_options_set(struct analysis_options *options, const char *name, const char *text);
/* Frees the lists that those two made. */
void analysis_options_free(struct analysis_options *options);
