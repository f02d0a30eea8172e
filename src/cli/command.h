/* Commands. A new one is a struct command, and a line in the table in command.c. */
#pragma once

#include "cli/session.h"

struct command {
	const char *name, *alias;
	const char *summary;	 /* One short line. */
	const char *arguments;	 /* "TRACE..." if NULL. */
	const char *description; /* Whole lines, of at most 80 columns. */
	const char *examples;	 /* The same. */
	unsigned groups;	 /* enum option_group */
	bool follows;		 /* It reads in one pass, and so can read a live timeline. */
	const char *presets;	 /* What it has recorded for --live; NULL if the options say. */
	/* Given a session that is not yet open. Warnings and the exit status are main()'s job. */
	struct error *(*run)(struct session *session, const struct command *command);
	const struct analysis_type *analysis; /* Of those in analyses.c. */
};

extern const struct command report_command, info_command, print_command, exits_command,
	vcpus_command, sched_command, syscalls_command, irqs_command, io_command, spans_command,
	hist_command, diff_command, sql_command, why_command, merge_command, sync_command,
	record_command, snapshot_command;

extern const struct command top_command, view_command;
extern const struct command combine_command;

/* Ends with NULL. */
extern const struct command *const commands[];
extern const char commands_overview[];

static inline const char *command_arguments(const struct command *command)
{
	return command->arguments ?: "TRACE...";
}

/* Whether it is an analysis whose rows another command can take, as diff does. */
static inline bool command_has_rows(const struct command *command)
{
	return command->analysis && command->groups & GROUP_ROWS;
}
