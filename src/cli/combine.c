#include "cli/combine.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/spool.h"
#include "cli/command.h"
#include "export/permissions.h"

struct error *check_partial_output(const struct options *options)
{
	if (options->partial && (options->csv || options->sort || options->limit != NOT_GIVEN))
		return error_usage("a partial has all rows, in no order; give --%s to weft combine",
				   options->csv	   ? "csv"
				   : options->sort ? "sort"
						   : "limit");
	return NULL;
}

/* A partial result has no -o, so the file that it is redirected to is treated as an output. */
struct error *print_partial(const struct options *options, struct partial *partial)
{
	struct stat status;

	if (!fstat(STDOUT_FILENO, &status) && S_ISREG(status.st_mode))
		TRY(permissions_apply(permissions_of_inputs(&options->traces), "/dev/stdout"));
	return partial_write(partial, stdout);
}

/* Thousands of traces must not give thousands of lines, so the first stands for the rest. */
static void report_first(const char *kind, size_t count, const char *what,
			 const struct trace_record *first, const char *text)
{
	if (!count)
		return;
	const char *name = strstr(text, first->label.name) ? "" : first->label.name;
	AUTO_BUFFER line = { 0 };

	buffer_printf(&line, "%s%s%.*s", name, *name ? ": " : "", (int)strcspn(text, "\n"), text);
	if (count > 1)
		buffer_printf(&line, " (and %zu more %s)", count - 1, what);
	complain(kind, buffer_text(&line));
}

static void report_faults(const struct partial *partial)
{
	const struct trace_record *firsts[TRACE_STATUS_COUNT] = { 0 }, *warned = NULL;
	size_t warnings = 0;

	vector_for_each(trace, &partial->traces) {
		firsts[(*trace)->status] = firsts[(*trace)->status] ?: *trace;
		if ((*trace)->warnings && !warnings++)
			warned = *trace;
	}
	if (warned)
		report_first("warning", warnings, "with warnings; --json lists them", warned,
			     warned->warnings);
	for (enum trace_status status = TRACE_DAMAGED; status < TRACE_STATUS_COUNT; status++)
		if (firsts[status])
			report_first(trace_status_names[status], partial->counts[status], "likewise",
			     firsts[status],
			     status == TRACE_SKIPPED ? "not a trace" : firsts[status]->message ?: "");
}

struct error *show_partial(struct session *session, struct partial *partial)
{
	size_t undamaged = partial->counts[TRACE_DONE] + partial->counts[TRACE_SKIPPED];
	AUTO_RESULT *result = NULL;

	if (!session->options->partial)
		result = partial_result(partial, &session->options->analysis);
	TRY(result ? session_show(session, result) : print_partial(session->options, partial));
	report_faults(partial);
	if (!partial_used(partial))
		return error_new("no trace gave a result");
	session->was_damaged = undamaged < partial->traces.count;
	return NULL;
}

static struct error *read_file(struct partial *partial, const char *path)
{
	struct file_pool files;
	AUTO_FILE *file = NULL;
	struct error *damage = NULL;

	file_pool_init(&files);
	TRY(spool_open(&files, path, &file, &damage));
	return damage ?: partial_read(partial, file);
}

static struct error *run_combine(struct session *session, const struct command *command)
{
	const struct options *options = session->options;
	CLEANUP(partial_free) struct partial partial = { .by = &options->analysis.by };

	TRY(check_partial_output(options));
	if (!options->traces.count)
		return error_usage("name the partial results: files, or - for standard input");
	vector_for_each(path, &options->traces)
		TRY(read_file(&partial, *path));
	if (options->analysis.only_slow && !partial.settings.has_threshold)
		return error_usage("--only-slow needs partials that were made with --threshold");
	return show_partial(session, &partial);
}

const struct command combine_command = {
	.name = "combine",
	.summary = "one result from the partial results of many traces",
	.arguments = "PARTIAL...",
	.description =
		"Merges what an analysis, report or info wrote with --partial. Counts and\n"
		"histograms merge exactly, in any order. --by takes trace, machine, and the keys\n"
		"that the partials were made with, which are the default.\n",
	.examples = "  weft combine --by machine --sort slow --limit 10 *.partial\n"
		    "  ssh web1 weft exits --partial perf.data | weft combine - web2.partial\n"
		    "  weft combine --partial --by machine,reason rack1/* > rack1.partial\n",
	.groups = GROUP_COMBINE | GROUP_OUTPUT | GROUP_TABLE,
	.run = run_combine,
};
