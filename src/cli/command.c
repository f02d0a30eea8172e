#include "cli/command.h"

const struct command *const commands[] = {
	&report_command,   &info_command,  &print_command,    &exits_command,
	&vcpus_command,	   &sched_command, &syscalls_command, &irqs_command,
	&io_command,	   &spans_command, &hist_command,     &diff_command,
	&combine_command,  &sql_command,   &top_command,      &view_command,
	&why_command,	   &merge_command, &sync_command,     &record_command,
	&snapshot_command, NULL,
};

const char commands_overview[] =
	"Weft tells where the time went. It reads LTTng and other CTF, perf.data, trace.dat,\n"
	"ftrace text, xentrace, GDB trace files and logs, and puts them on one clock.\n";
