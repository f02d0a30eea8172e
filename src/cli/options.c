#include "cli/options.h"

#include <getopt.h>

#include "base/escape.h"
#include "base/suggest.h"

enum option_type {
	OPTION_FLAG,	 /* bool */
	OPTION_TEXT,	 /* const char * */
	OPTION_LIST,	 /* string_list: it may be repeated. */
	OPTION_NUMBER,	 /* int64_t, or NOT_GIVEN */
	OPTION_DURATION, /* The same. */
};

struct option_row {
	unsigned groups; /* It is listed under the first that the command has. */
	char letter;
	const char *name, *argument;
	enum option_type type;
	size_t offset;
	const char *help;
};

#define FLAG(member) NULL, OPTION_FLAG, offsetof(struct options, member)
#define TEXT(argument, member) argument, OPTION_TEXT, offsetof(struct options, member)
#define LIST(argument, member) argument, OPTION_LIST, offsetof(struct options, member)
#define NUMBER(argument, member) argument, OPTION_NUMBER, offsetof(struct options, member)
#define DURATION(member) "D", OPTION_DURATION, offsetof(struct options, member)

/* clang-format off */
static const struct option_row rows[] = {
	{ GROUP_PRINT, 0, "clock-seconds", FLAG(time.seconds), "show seconds, not the time of day" },
	{ GROUP_PRINT, 0, "clock-date", FLAG(time.date), "show the date too" },
	{ GROUP_PRINT, 0, "clock-gmt", FLAG(time.utc), "show UTC, not local time" },
	{ GROUP_PRINT, 0, "no-delta", FLAG(time.no_delta), "omit the time since the last event" },
	{ GROUP_PRINT, 0, "internal", FLAG(internal), "also show gaps and bookkeeping records" },

	{ GROUP_MERGE, 'o', "output", TEXT("OUT", output), "where to write" },
	{ GROUP_MERGE, 0, "format", TEXT("FORMAT", format), "ctf (the default), lttng, perfetto or sqlite" },
	{ GROUP_MERGE, 0, "split", FLAG(split), "write one aligned trace for each source" },
	{ GROUP_MERGE, 'f', "force", FLAG(force), "replace a trace that is already there" },

	{ GROUP_RECORD, 'o', "output", TEXT("OUT", record.output), "a new folder, or - for a pipe" },
	{ GROUP_RECORD, 'f', "force", FLAG(record.force), "replace a trace that is already there" },
	{ GROUP_RECORD, 'p', "pid", LIST("LIST", record.pids), "record these running processes" },
	{ GROUP_RECORD, 'a', "all", FLAG(record.all), "record the whole machine" },
	{ GROUP_RECORD, 0, "for", DURATION(record.duration), "stop after D" },
	{ GROUP_RECORD, 'e', "event", LIST("GLOB,...", record.events), "record these tracepoints" },
	{ GROUP_RECORD, 0, "preset", LIST("NAME,...", record.presets),
	  "those for sched, syscalls, kvm, io, irqs, why or overview" },
	{ GROUP_RECORD, 0, "list", FLAG(list), "list this kernel's tracepoints, or those of a glob" },
	{ GROUP_RECORD, 0, "probe", LIST("SPEC", record.probes),
	  "'[PROGRAM:]FUNCTION[%return] VALUE...', and more" },
	{ GROUP_RECORD, 0, "function-graph", LIST("FUNC", record.graphs),
	  "every call within this function of the kernel" },
	{ GROUP_RECORD, 'F', "frequency", TEXT("HZ", record.rate), "sample on a timer" },
	{ GROUP_RECORD, 'g', "call-chains", FLAG(record.call_chains), "add one to each event" },
	{ GROUP_RECORD, 0, "buffer-size", TEXT("SIZE", record.buffer_size),
	  "of the kernel's ring for each CPU; up to 4M by default" },
	{ GROUP_RECORD, 0, "watched", FLAG(record.is_watched),
	  "for ssh://: be quiet, and stop when the input ends" },
	{ GROUP_RECORD, 0, "flight", TEXT("SIZE", record.flight_size),
	  "keep only the latest SIZE, in memory" },
	{ GROUP_RECORD, 0, "snapshot-when", LIST("EXPR", record.conditions),
	  "such as 'exits > 5ms', or a filter" },
	{ GROUP_RECORD, 0, "match", TEXT("FIELD", record.match),
	  "pair a condition's spans by this field" },
	{ GROUP_RECORD, 0, "include-idle", FLAG(record.include_idle),
	  "let halts and idle sleeps meet a condition" },
	{ GROUP_RECORD, 0, "snapshot-every", DURATION(record.every), "save one every D" },
	{ GROUP_RECORD, 0, "after", DURATION(record.after), "include D after the trigger; 200ms" },
	{ GROUP_RECORD, 0, "min-interval", DURATION(record.min_interval),
	  "between snapshots for conditions; 10s" },
	{ GROUP_RECORD, 0, "keep", NUMBER("N", record.keep),
	  "the worst and the latest, N in all; 10, or 0 for all" },
	{ GROUP_RECORD, 0, "exec", TEXT("PROGRAM", record.exec), "run it with each snapshot's path" },
	{ GROUP_SNAPSHOT, 'o', "output", TEXT("OUT", record.output),
	  "ask only the recorder that writes there" },
	{ GROUP_RECORD | GROUP_SNAPSHOT, 'h', "help", FLAG(help), "show this" },

	{ GROUP_SPANS, 0, "span", LIST("'BEGIN..END'", analysis.spans),
	  "or X: X_begin..X_end, a function or a system call" },
	{ GROUP_SPANS, 0, "match", TEXT("FIELD", analysis.match),
	  "pair the events by this field, not on a thread" },
	{ GROUP_FOLDED, 0, "folded", FLAG(analysis.folded), "write stacks for a flame graph" },
	{ GROUP_HIST, 0, "syscall", LIST("GLOB", analysis.syscalls), "time this system call" },
	{ GROUP_HIST, 0, "field", TEXT("FIELD", analysis.field), "count this field's values" },
	{ GROUP_HIST, 0, "linear", TEXT("STEP", analysis.linear),
	  "bars of equal width: 512, or 10us for a span" },
	{ GROUP_WHY, 0, "slowest", FLAG(slowest), "explain the slowest span; the default with --span" },
	{ GROUP_WHY, 0, "rank", NUMBER("N", rank), "explain the Nth slowest" },
	{ GROUP_WHY, 0, "instance", TEXT("VALUE", instance),
	  "the one with this id, value or matched field" },

	{ GROUP_ROWS | GROUP_COMBINE, 0, "by", LIST("KEY,...", analysis.by), "what makes a row" },
	{ GROUP_ROWS, 0, "interval", DURATION(analysis.interval), "give rows for each D of time" },
	{ GROUP_DURATIONS, 0, "threshold", DURATION(analysis.threshold),
	  "also list each one that is longer than D" },
	{ GROUP_DURATIONS | GROUP_COMBINE, 0, "only-slow", FLAG(analysis.only_slow), "show that list alone" },
	{ GROUP_DURATIONS | GROUP_COMBINE, 0, "hist", FLAG(analysis.hist), "add a histogram for each row" },
	{ GROUP_EXITS, 0, "include-idle", FLAG(analysis.include_idle), "list long halts too" },

	{ GROUP_REPORT, 0, "html", TEXT("FILE", html), "also write a page with plots, to attach to a ticket" },

	{ GROUP_TOP, 0, "interval", DURATION(analysis.interval),
	  "of each screen; 1s, or less for a short recording" },
	{ GROUP_TOP, 0, "history", TEXT("SIZE", history), "the memory for past intervals; 16M" },

	{ GROUP_VIEW, 0, "port", NUMBER("N", port), "listen on this port; 0, the default, takes any" },
	{ GROUP_VIEW, 0, "no-open", FLAG(opens_no_browser), "start no browser" },
	{ GROUP_VIEW, 0, "cache-mb", NUMBER("N", cache_mb), "the most disk for indexes; 4096 by default" },

	{ GROUP_COMBINE, 0, "partial", FLAG(partial), "write one partial, with the rows of --by" },
	{ GROUP_COMBINE, 'h', "help", FLAG(help), "show this" },

	{ GROUP_EACH, 0, "each", FLAG(each), "read every trace alone, in parallel, and combine them" },
	{ GROUP_EACH, 0, "timeout", DURATION(each_timeout), "give up on a trace after D; 10min, or 0" },
	{ GROUP_EACH, 0, "findings", FLAG(findings), "also list what weft report finds in each" },
	{ GROUP_EACH, 0, "partial", FLAG(partial), "write a partial result, for weft combine" },
	{ GROUP_EACH, 0, "trace-name", TEXT("NAME", trace_name), "what to call the trace in it" },

	{ GROUP_SELECTION, 0, "begin", TEXT("T", window.begin),
	  "93.813 (seconds), +1.5s, -2ms from the end, or a date" },
	{ GROUP_SELECTION, 0, "end", TEXT("T", window.end), "the same, for the window's end" },
	{ GROUP_SELECTION, 0, "for", TEXT("D", window.length), "end the window D after its begin" },
	{ GROUP_SELECTION, 0, "filter", LIST("EXPR", filter.expressions),
	  "such as 'name == \"sched_switch\" && next_comm ~ \"qemu*\"'" },
	{ GROUP_SELECTION, 'e', "event", LIST("GLOB,...", filter.events), "only these events" },
	{ GROUP_SELECTION, 'p', "pid", LIST("LIST", filter.pids), "only these processes: 12,40-45" },
	{ GROUP_SELECTION, 't', "tid", LIST("LIST", filter.tids), "only these threads" },
	{ GROUP_SELECTION, 0, "comm", LIST("GLOB,...", filter.comms), "only threads so named" },
	{ GROUP_SELECTION, 'C', "cpu", LIST("LIST", filter.cpus), "only these CPUs" },
	{ GROUP_SELECTION, 0, "vm", LIST("VM,...", filter.vms),
	  "only these VMs: a VMM's process, a guest's name, or d1" },
	{ GROUP_SELECTION, 0, "vcpu", LIST("LIST", filter.vcpus), "only these vCPUs" },
	{ GROUP_SELECTION, 0, "machine", LIST("GLOB,...", filter.machines), "only these machines" },

	{ GROUP_OUTPUT, 0, "json", FLAG(json), "write JSON" },
	{ GROUP_OUTPUT, 0, "csv", FLAG(csv), "write CSV" },
	{ GROUP_TABLE, 0, "sort", TEXT("COLUMN", sort),
	  "largest first; +COLUMN rises and -COLUMN falls" },
	{ GROUP_OUTPUT, 0, "limit", NUMBER("N", limit), "at most N rows; 0 for all" },

	{ GROUP_LIVE, 0, "live", FLAG(live.is_local), "watch this machine: -a, -p PID, or -- COMMAND" },
	{ GROUP_LIVE, 'a', "all", FLAG(record.all), "the whole machine, with --live or ssh://" },
	{ GROUP_LIVE, 0, "preset", LIST("NAME,...", record.presets), "also record these events, as weft record does" },
	{ GROUP_LIVE, 0, "probe", LIST("SPEC", record.probes), "also this probe, as weft record does" },
	{ GROUP_LIVE, 0, "function-graph", LIST("FUNC", record.graphs), "also the calls within this kernel function" },
	{ GROUP_LIVE, 0, "buffer-size", TEXT("SIZE", record.buffer_size), "of the kernel's ring for each CPU" },
	{ GROUP_LIVE, 0, "save", TEXT("DIR", live.save), "keep what was watched, as CTF" },
	{ GROUP_LIVE, 0, "from-start", FLAG(live.from_start), "of a relay's sessions, rather than from now" },
	{ GROUP_LIVE, 0, "max-delay", DURATION(live.max_delay), "wait no longer for a silent source" },
	{ GROUP_LIVE, 0, "no-follow", FLAG(live.never_follows), "read a slow pipe to its end first" },

	{ GROUP_CLOCKS, 0, "hz", LIST("[SOURCE=]RATE", align.rates),
	  "the rate of a clock that counts cycles: 2.4G" },
	{ GROUP_CLOCKS, 0, "offset", LIST("SOURCE=D", align.offsets),
	  "add D to the source's times; 0 for a shared clock" },
	{ GROUP_CLOCKS, 0, "order", LIST("'A.f < B.g'", align.orders),
	  "relate clocks: where the fields are equal, A came first" },
	{ GROUP_CLOCKS, 0, "machine-of", LIST("SOURCE=NAME", align.machines),
	  "say which machine a source is from" },

	{ GROUP_INPUT, 'i', "input", LIST("TRACE", traces), "a trace, as in perf" },
	{ GROUP_INPUT, 0, "symbols", LIST("PATH", symbol_paths),
	  "a program, kallsyms or a folder, to name addresses" },
	{ GROUP_INPUT, 0, "event-formats", TEXT("PATH", open.event_formats),
	  "borrow tracepoint formats from a recording or tracefs" },
	{ GROUP_INPUT, 0, "map", TEXT("FILE", map), "say what a custom tracer's events mean" },
	{ GROUP_INPUT, 0, "time-column", TEXT("NAME", open.time_column), "a log's column of times" },
	{ GROUP_INPUT, 0, "time-unit", TEXT("UNIT", open.time_unit), "its unit: s, ms, us, ns or cycles" },
	{ GROUP_INPUT, 0, "date-order", TEXT("ORDER", open.date_order), "of its dates: dmy, mdy or ymd" },
	{ GROUP_INPUT, 0, "time-zone", TEXT("ZONE", open.time_zone), "of its dates: UTC, +02:00, Asia/Tokyo" },
	{ GROUP_INPUT, 'j', "jobs", NUMBER("N", threads), "use N threads" },
	{ GROUP_INPUT, 'h', "help", FLAG(help), "show this" },
};
/* clang-format on */

/* getopt_long() returns this plus the row for a long option. */
enum {
	FIRST_ROW = 256,
	HELP_COLUMN = 26
};

static void *member_of(struct options *options, const struct option_row *row)
{
	return (char *)options + row->offset;
}

static struct error *store(struct options *options, const struct option_row *row, const char *text)
{
	void *member = member_of(options, row);
	__int128 number;

	switch (row->type) {
	case OPTION_FLAG:
		*(bool *)member = true;
		break;
	case OPTION_TEXT:
		*(const char **)member = text;
		break;
	case OPTION_LIST:
		vector_push((string_list *)member, text);
		break;
	case OPTION_NUMBER:
		if (!parse_integer(text, &number) || number < 0 || number > INT64_MAX)
			return error_usage("--%s takes a whole number, not \"%s\"", row->name,
					   text);
		*(int64_t *)member = (int64_t)number;
		break;
	case OPTION_DURATION:
		if (!parse_duration(text, member) || *(int64_t *)member < 0)
			return error_usage(
				"--%s takes a duration with its unit, such as 20us, 1.5ms "
				"or 2s, not \"%s\"",
				row->name, text);
	}
	return NULL;
}

static struct error *refuse_option(unsigned groups, const char *command, const char *typed)
{
	AUTO_FREE char *name = xstrdup(typed + strspn(typed, "-"));
	struct suggestion suggestion = { name };

	if (strncmp(typed, "--", 2) != 0 && strlen(typed) <= 2)
		return error_usage("%s has no option %s; see weft %s --help", command, typed,
				   command);
	*strchrnul(name, '=') = '\0';
	for (const struct option_row *row = rows; row < rows + ARRAY_SIZE(rows); row++) {
		if (!strcmp(row->name, name) && row->groups & groups)
			return error_usage(row->argument || typed[1] != '-'
						   ? "write --%s, with two dashes"
						   : "--%s takes no value",
					   name);
		if (!strcmp(row->name, name))
			return error_usage("--%s is not an option of %s; see weft %s --help", name,
					   command, command);
		if (row->groups & groups)
			suggestion_offer(&suggestion, row->name);
	}
	if (suggestion.best)
		return error_usage("%s has no option --%s; did you mean --%s?", command, name,
				   suggestion.best);
	return error_usage("%s has no option --%s; see weft %s --help", command, name, command);
}

static const struct option_row *row_for(unsigned groups, int code)
{
	for (size_t i = 0; i < ARRAY_SIZE(rows); i++)
		if (rows[i].groups & groups &&
		    (code == FIRST_ROW + (int)i || code == rows[i].letter))
			return &rows[i];
	return NULL;
}

static void describe_to_getopt(unsigned groups, struct option *names, struct buffer *letters)
{
	/* Arguments come back in their order, and a missing value is told from a wrong option. */
	buffer_add_text(letters, "-:");
	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		if (!(rows[i].groups & groups))
			continue;
		*names++ = (struct option){ rows[i].name, !!rows[i].argument, NULL,
					    FIRST_ROW + (int)i };
		if (rows[i].letter)
			buffer_printf(letters, "%c%s", rows[i].letter, rows[i].argument ? ":" : "");
	}
}

struct error *options_parse(struct options *options, unsigned groups, int count, char **arguments)
{
	struct option names[ARRAY_SIZE(rows) + 1] = { 0 };
	AUTO_BUFFER letters = { 0 };

	*options = (struct options){ 0 };
	for (const struct option_row *row = rows; row < rows + ARRAY_SIZE(rows); row++)
		if (row->type >= OPTION_NUMBER)
			*(int64_t *)member_of(options, row) = NOT_GIVEN;
	describe_to_getopt(groups, names, &letters);
	for (int code, at = 1;
	     (code = getopt_long(count, arguments, buffer_text(&letters), names, NULL)) != -1;
	     at = optind) {
		if (code == 1)
			vector_push(&options->traces, optarg);
		else if (code == ':')
			return error_usage("%s needs a value: %s", arguments[at],
					   row_for(groups, optopt)->argument);
		else if (code == '?')
			return refuse_option(groups, arguments[0], arguments[at]);
		else
			TRY(store(options, row_for(groups, code), optarg));
		/* What follows a command is its own: "ls -a" must not record the whole machine. */
		if (code == 1 && groups & GROUP_RECORD)
			break;
	}
	bool records = options->live.is_local;

	vector_for_each(trace, &options->traces)
		records |= groups & GROUP_LIVE && !strncmp(*trace, "ssh://", strlen("ssh://"));
	while (optind < count)
		vector_push(records ? &options->command : &options->traces, arguments[optind++]);
	return options->json && options->csv ? error_usage("choose one of --json and --csv") : NULL;
}

void options_free(struct options *options)
{
	for (const struct option_row *row = rows; row < rows + ARRAY_SIZE(rows); row++)
		if (row->type == OPTION_LIST)
			vector_free((string_list *)member_of(options, row));
	vector_free(&options->command);
}

static void spell(struct buffer *out, const char *option, const char *value)
{
	if (option)
		buffer_printf(out, "--%s ", option);
	add_shell_word(out, value);
	buffer_add_char(out, ' ');
}

void options_spell(const struct options *options, unsigned groups, struct buffer *out)
{
	for (const struct option_row *row = rows; row < rows + ARRAY_SIZE(rows); row++) {
		const void *member = (const char *)options + row->offset;

		if (!(row->groups & groups & ~GROUP_LIVE) || member == &options->traces)
			continue;
		if (row->type == OPTION_TEXT && *(const char *const *)member)
			spell(out, row->name, *(const char *const *)member);
		else if (row->type == OPTION_LIST)
			vector_for_each(value, (const string_list *)member)
				spell(out, row->name, *value);
	}
	if (options->live.save)
		spell(out, *options->live.save == '-' ? "input" : NULL, options->live.save);
	else
		vector_for_each(path, &options->traces)
			spell(out, **path == '-' && (*path)[1] ? "input" : NULL, *path);
	out->size -= !!out->size;
}

static const char *heading_of(const struct option_row *row)
{
	return row->groups & GROUP_SELECTION		    ? "Choosing events"
	       : row->groups & (GROUP_OUTPUT | GROUP_TABLE) ? "Output"
	       : row->groups & GROUP_EACH		    ? "Many traces"
	       : row->groups & GROUP_LIVE		    ? "Live sources"
	       : row->groups & GROUP_CLOCKS		    ? "Clocks"
	       : row->groups & GROUP_INPUT		    ? "Input"
							    : "Options";
}

bool options_next_help(unsigned groups, size_t *next, struct option_help *help)
{
	while (*next < ARRAY_SIZE(rows)) {
		const struct option_row *row = &rows[(*next)++];

		*help = (struct option_help){
			heading_of(row), row->letter, row->name,
			row->argument,	 row->help,   row->type == OPTION_LIST
		};
		if (row->groups & groups)
			return true;
	}
	return false;
}

void options_write_help(FILE *file, unsigned groups)
{
	const char *heading = "";
	struct option_help option;

	for (size_t next = 0; options_next_help(groups, &next, &option);) {
		if (strcmp(heading, option.heading) != 0)
			fprintf(file, "\n%s:\n", heading = option.heading);
		int width = option.letter ? fprintf(file, "  -%c, ", option.letter)
					  : fprintf(file, "  ");

		width += fprintf(file, "--%s %s", option.name, option.argument ?: "");
		fprintf(file, "%*s %s\n", max(HELP_COLUMN - width, 0), "", option.help);
	}
}
