#include "cli/each.h"

#include <inttypes.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include "analysis/info.h"
#include "analysis/report/report.h"
#include "base/escape.h"
#include "base/workers.h"
#include "formats/find.h"

enum {
	MAX_WORKERS = 256
};

#define DEFAULT_TIMEOUT (600 * NS_PER_SECOND)

/* Clocks, symbols and the like are left out: they describe a trace, and may differ with it. */
static void spell_terms(const struct options *options, const struct command *command,
			struct buffer *out)
{
	const struct analysis_options *analysis = &options->analysis;
	struct options chosen = *options;
	CLEANUP(keys_free) struct keys keys = { 0 };

	if (command->analysis) {
		error_free(
			keys_parse(&keys, command->name, command->analysis->spec, &analysis->by));
		for (const struct aggregator_key *key = command->analysis->spec->keys; key->word;
		     key++)
			if (key->by >= BY_OWN && (keys.by & key->by) == key->by)
				buffer_printf(out, "--by %s ", key->word);
	}
	if (analysis->threshold >= 0)
		buffer_printf(out, "--threshold %" PRId64 "ns ", analysis->threshold);
	if (analysis->interval >= 0)
		buffer_printf(out, "--interval %" PRId64 "ns ", analysis->interval);
	buffer_add_text(out, analysis->include_idle ? "--include-idle " : "");
	buffer_add_text(out, options->findings ? "--findings " : "");
	chosen.traces.count = 0;
	options_spell(&chosen, GROUP_SELECTION | GROUP_SPANS | GROUP_HIST, out);
}

static struct error *begin(struct partial *partial, const struct options *options,
			   const struct command *command, bool keeps_traces)
{
	AUTO_BUFFER spelled = { 0 };

	spell_terms(options, command, &spelled);
	*partial = (struct partial){ .by = &options->analysis.by, .keeps_traces = keeps_traces };
	return partial_begin(partial, &(struct partial_terms){ command->name, buffer_text(&spelled),
							       options->analysis.field,
							       options->analysis.interval >= 0,
							       options->analysis.threshold >= 0 });
}

static struct result *find_findings(struct session *session, const char *name, bool is_secondary)
{
	struct options options = *session->options;
	struct result *result = result_create();
	AUTO_BUFFER arguments = { 0 };

	if (options.each || options.trace_name)
		options.traces = (string_list){ &name, 1 };
	options_spell(&options, GROUP_CLOCKS | GROUP_INPUT, &arguments);
	report_run(&session->query, &(struct report_options){ buffer_text(&arguments) }, result);
	struct table *findings = result_find(result, "findings");

	findings->title = is_secondary ? "Findings:" : NULL;
	findings->if_empty = "Nothing stands out.";
	findings->is_secondary = is_secondary;
	return result;
}

static struct error *run_command(struct session *session, const struct command *command,
				 const char *name, struct groups *groups, struct result **result)
{
	struct analysis_options options = session->options->analysis;
	struct analysis_run run = { command->analysis, &options };

	options.groups = groups;
	if (command == &report_command) {
		run.result = find_findings(session, name, false);
	} else if (command == &info_command) {
		run.result = result_create();
		info_run(&session->query, run.result);
	} else {
		analyses_run(&session->query, &run, 1);
	}
	*result = run.result;
	TRY(run.error);
	struct error *unstored = run.result->error;

	run.result->error = NULL;
	return unstored ?: filter_check_subjects(session->query.filter);
}

static void add_run(struct partial *partial, struct session *session, const char *name,
		    const struct groups *groups, struct result *result)
{
	static const char *const lists[] = { "slow", "unfinished", "hypercalls", "findings" };

	note_losses(&session->query);
	struct trace_record *trace =
		partial_add_query(partial, name, &session->query, buffer_text(&result->footer));
	int events = table_find_column(result->summary, "events");

	if (events >= 0)
		trace->events = table_row(result->summary, 0)[events].integer;
	if (groups->grouping.spec)
		partial_add_groups(partial, trace, groups);
	partial_add_totals(partial, result);
	for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
		lists_add_table(&partial->lists, &trace->label, result_find(result, lists[i]));
	if (!session->options->findings || result_find(result, "findings"))
		return;
	struct result *report = find_findings(session, name, true);

	lists_add_table(&partial->lists, &trace->label, result_find(report, "findings"));
	result_destroy(report);
}

/* Opens the session's traces as one timeline, and adds that to @partial. */
static struct error *add_timeline(struct partial *partial, struct session *session,
				  const struct command *command)
{
	const struct options *options = session->options;
	CLEANUP(groups_free) struct groups groups = { 0 };
	struct result *result = NULL;

	TRY(session_open_all(session));
	const char *name = options->trace_name ?: options->traces.items[0];
	struct error *error = run_command(session, command, name, &groups, &result);

	if (!error)
		add_run(partial, session, name, &groups, result);
	result_destroy(result);
	return error;
}

struct each {
	const struct options *options;
	const struct command *command;
	string_list paths;
	struct partial *partial;
	size_t misuses; /* Traces that failed since the options did not suit them. */
};

/* The process ends right after it, which frees all. */
static int work(void *context, size_t index, FILE *output)
{
	const struct each *each = context;
	const char *path = each->paths.items[index];
	struct options options = *each->options;
	struct session session = { &options, .is_quiet = true };
	struct partial partial;

	options.traces = (string_list){ &path, 1 };
	options.threads = 1;
	struct error *error = begin(&partial, &options, each->command, true)
				      ?: add_timeline(&partial, &session, each->command);
	const struct timeline *timeline = session.query.timeline;
	const struct machine *machine = timeline ? timeline->traces.items->machine : NULL;
	bool is_misuse = error && error->kind == ERROR_USAGE;

	if (error)
		partial_add_failure(&partial, options.trace_name ?: path,
				    machine ? machine->name : NULL,
				    !timeline && is_stray_file(path) ? TRACE_SKIPPED : TRACE_FAILED,
				    error->message);
	error_free(error);
	error = partial_write(&partial, output);
	if (!error)
		return is_misuse ? STATUS_USAGE : STATUS_DONE;
	complain(NULL, error->message);
	error_free(error);
	return STATUS_FAILED;
}

static void collect(void *context, size_t index, int status, const struct file *output)
{
	struct each *each = context;
	const char *name = each->options->trace_name ?: each->paths.items[index];
	int64_t timeout = each->options->each_timeout;
	enum trace_status outcome = TRACE_CRASHED;
	char text[UNIT_TEXT_SIZE];
	struct error *error;

	if (status == WORKER_TIMED_OUT) {
		outcome = TRACE_TIMED_OUT;
		error = error_new(
			"it was not done after %s; --timeout allows more",
			format_duration(text, timeout == NOT_GIVEN ? DEFAULT_TIMEOUT : timeout));
	} else if (WIFSIGNALED(status)) {
		error = error_new("its process was ended by SIG%s",
				  sigabbrev_np(WTERMSIG(status)) ?: "NAL");
	} else if (WEXITSTATUS(status) != STATUS_DONE && WEXITSTATUS(status) != STATUS_USAGE) {
		error = error_new("its process ended with status %d", WEXITSTATUS(status));
	} else {
		outcome = TRACE_FAILED;
		each->misuses += WEXITSTATUS(status) == STATUS_USAGE;
		error = partial_read(each->partial, output);
	}
	if (error)
		partial_add_failure(each->partial, name, NULL, outcome, error->message);
	error_free(error);
}

static size_t count_cpus(void)
{
	cpu_set_t cpus;

	return sched_getaffinity(0, sizeof(cpus), &cpus) ? MAX_WORKERS : CPU_COUNT(&cpus);
}

/* Options that suit no trace at all are wrong, and the first trace says how. */
static struct error *refuse_options(struct partial *partial)
{
	partial_settle(partial);
	vector_for_each(trace, &partial->traces)
		if ((*trace)->status == TRACE_FAILED)
			return error_usage("%s", (*trace)->message);
	return NULL;
}

static struct error *add_each(struct partial *partial, struct session *session,
			      const struct command *command)
{
	const struct options *options = session->options;
	CLEANUP(arena_free) struct arena arena = { 0 };
	AUTO_FREE string_list paths = { 0 };

	if (!options->traces.count)
		return error_usage("name the traces, or folders that hold them");
	find_traces(&options->traces, &arena, &paths);
	if (!paths.count)
		return error_new("%s: there is no trace in it", options->traces.items[0]);
	if (options->trace_name && paths.count > 1)
		return error_usage("--trace-name is for one trace, and there are %zu", paths.count);
	struct each each = { options, command, paths, partial };
	size_t at_once = options->threads > 0 ? (size_t)options->threads : count_cpus();

	TRY(workers_run(&(struct workers){
		paths.count,
		min(at_once, (size_t)MAX_WORKERS),
		options->each_timeout == NOT_GIVEN ? DEFAULT_TIMEOUT : options->each_timeout,
		isatty(STDERR_FILENO) ? &session->progress : NULL,
		work,
		collect,
		&each,
	}));
	progress_clear(&session->progress);
	if (!options->partial && each.misuses == paths.count - partial->counts[TRACE_SKIPPED])
		return refuse_options(partial);
	return NULL;
}

static struct error *check_options(const struct options *options)
{
	if (!options->each && options->each_timeout != NOT_GIVEN)
		return error_usage("--timeout needs --each");
	if (!options->each && !options->partial)
		return error_usage("--%s needs --each or --partial",
				   options->findings ? "findings" : "trace-name");
	if (options->analysis.folded || options->html)
		return error_usage("--%s goes with neither --each nor --partial",
				   options->html ? "html" : "folded");
	if (options->live.is_local || options->live.save)
		return error_usage("--each and --partial are for recorded traces");
	if (options->analysis.only_slow && options->analysis.threshold < 0)
		return error_usage("--only-slow needs --threshold, to say what is slow");
	return check_partial_output(options);
}

struct error *run_with_partials(struct session *session, const struct command *command)
{
	const struct options *options = session->options;
	CLEANUP(partial_free) struct partial partial = { 0 };

	session->follows = false;
	TRY(check_options(options));
	TRY(begin(&partial, options, command, options->partial));
	if (options->each) {
		TRY(add_each(&partial, session, command));
		return show_partial(session, &partial);
	}
	TRY(add_timeline(&partial, session, command));
	progress_clear(&session->progress);
	return print_partial(options, &partial);
}
