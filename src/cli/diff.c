#include "analysis/diff.h"

#include "analysis/analyses.h"
#include "base/suggest.h"
#include "cli/command.h"

static struct error *find_analysis(const char *name, const struct command **found)
{
	struct suggestion suggestion = { name };
	AUTO_BUFFER known = { 0 };

	for (const struct command *const *command = commands; *command; command++) {
		*found = *command;
		if (!(*command)->analysis || !((*command)->groups & GROUP_ROWS))
			continue;
		if (!strcmp((*command)->name, name))
			return NULL;
		suggestion_offer(&suggestion, (*command)->name);
		buffer_printf(&known, "%s %s", known.size ? "," : "; it compares",
			      (*command)->name);
	}
	return error_usage("diff has no analysis \"%s\"%s", name,
			   suggestion_hint(&suggestion, buffer_text(&known)));
}

static struct error *check_options(const struct analysis_options *options,
				   const struct command *analysis)
{
	if (options->interval >= 0)
		return error_usage("diff takes no --interval; choose one with --begin and --for");
	if ((options->spans.count || options->match) && !(analysis->groups & GROUP_SPANS))
		return error_usage("%s takes neither --span nor --match", analysis->name);
	if ((options->field || options->syscalls.count) && !(analysis->groups & GROUP_HIST))
		return error_usage("%s takes neither --field nor --syscall", analysis->name);
	return NULL;
}

/* Threads and processes have other ids in the other run, so they go by their names. */
static void choose_keys(const struct analysis_options *options, const struct command *analysis,
			struct buffer *keys)
{
	static const char *const ids[] = { "thread", "tid", "process", "pid" };

	vector_for_each(list, &options->by) {
		AUTO_FREE char *copy = xstrdup(*list);

		for (char *rest = copy; rest;) {
			const char *word = strsep(&rest, ", ");

			for (size_t i = 0; i < ARRAY_SIZE(ids); i++)
				word = strcasecmp(word, ids[i]) ? word : "comm";
			buffer_printf(keys, "%s,", word);
		}
	}
	if (!keys->size && analysis->analysis == &sched_analysis)
		buffer_add_text(keys, "comm");
}

struct side_losses {
	int64_t lost, gaps;
};

static struct error *run_side(struct session *session, struct analysis_run *run,
			      struct diff_side *side, struct side_losses *losses)
{
	struct query *query = &session->query;

	TRY(session_open(session, &side->path, 1));
	analyses_run(query, run, 1);
	TRY(run->error);
	TRY(filter_check_machines(query->filter));
	struct span span = span_intersection(query->window, timeline_span(query->timeline));

	side->result = run->result;
	side->duration = max(subtract_saturating(span.end, span.begin), 0);
	for (size_t i = 0; i < query->timeline->tracks.count; i++) {
		const struct losses *its = &query->losses[i];

		losses->lost = saturate((__int128)losses->lost + its->events);
		losses->gaps = saturate((__int128)losses->gaps + its->gaps + its->damaged_places);
	}
	session->was_damaged = session_close(session);
	return NULL;
}

static struct error *compare(struct session *session, struct analysis_run *runs,
			     struct result *result)
{
	struct diff_side sides[2] = { { session->options->traces.items[1] },
				      { session->options->traces.items[2] } };
	struct side_losses losses = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(sides); i++) {
		struct error *error = run_side(session, &runs[i], &sides[i], &losses);

		if (error)
			return strstr(error->message, sides[i].path)
				       ? error
				       : error_prefix(error, "%s", sides[i].path);
	}
	TRY(diff_results(&sides[0], &sides[1], result));
	result_set(result, "lost", COLUMN_COUNT, cell_integer(losses.lost));
	result_set(result, "gaps", COLUMN_COUNT, cell_integer(losses.gaps));
	return session_show(session, result);
}

static struct error *run_diff(struct session *session, const struct command *command)
{
	struct analysis_options options = session->options->analysis;
	const struct command *analysis = command;
	AUTO_BUFFER keys = { 0 };

	if (session->options->traces.count != 3)
		return error_usage(
			"diff takes an analysis and two traces, as in: weft diff syscalls "
			"good.data bad.data");
	TRY(find_analysis(session->options->traces.items[0], &analysis));
	TRY(check_options(&options, analysis));
	choose_keys(&options, analysis, &keys);
	const char *by = buffer_text(&keys);
	struct analysis_run runs[2] = { { analysis->analysis, &options },
					{ analysis->analysis, &options } };
	struct result *result = result_create();

	options.by = (string_list){ &by, !!*by };
	struct error *error = compare(session, runs, result);

	result_destroy(result);
	result_destroy(runs[0].result);
	result_destroy(runs[1].result);
	return error;
}

const struct command diff_command = {
	.name = "diff",
	.summary = "what changed between two runs",
	.arguments = "ANALYSIS GOOD BAD",
	.description =
		"Runs exits, vcpus, sched, syscalls, irqs, io, spans or hist on two traces, and\n"
		"matches the rows by name. The greatest changes come first: in the count for each\n"
		"second, in p50 and in p99. For several traces in one run, merge them first.\n",
	.examples = "  weft diff syscalls monday.data tuesday.data\n"
		    "  weft diff exits --by vcpu,reason before.dat after.dat\n"
		    "  weft diff spans --span request good/ bad/\n",
	.groups = GROUPS_RESULT | GROUP_ROWS | GROUP_SPANS | GROUP_HIST,
	.run = run_diff,
};
