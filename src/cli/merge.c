#include <signal.h>

#include "base/suggest.h"
#include "cli/command.h"
#include "export/ctf/staging.h"
#include "export/ctf/writer.h"
#include "export/lttng/lttng.h"
#include "export/perfetto/perfetto.h"
#include "export/staged_file.h"
#include "sql/sql.h"

/* Signals that would end the process wait until the half-made output has been removed. */
struct held_signals {
	sigset_t held, before;
};

static const int stopping_signals[] = { SIGINT, SIGTERM, SIGHUP };

static void hold_signals(struct held_signals *signals)
{
	struct sigaction action;

	sigemptyset(&signals->held);
	for (size_t i = 0; i < ARRAY_SIZE(stopping_signals); i++)
		if (!sigaction(stopping_signals[i], NULL, &action) && action.sa_handler != SIG_IGN)
			sigaddset(&signals->held, stopping_signals[i]);
	pthread_sigmask(SIG_BLOCK, &signals->held, &signals->before);
	/* A limit on the size of files is then an error like a full disk. */
	signal(SIGXFSZ, SIG_IGN);
}

static struct error *check_signals(const struct held_signals *signals)
{
	sigset_t pending;

	sigpending(&pending);
	for (size_t i = 0; i < ARRAY_SIZE(stopping_signals); i++)
		if (sigismember(&pending, stopping_signals[i]) &&
		    sigismember(&signals->held, stopping_signals[i]))
			return error_new("interrupted");
	return NULL;
}

static struct error *feed_ctf(struct query *query, struct ctf_writer *writer,
			      const struct held_signals *signals)
{
	/* The switches that tell an event's thread may be left out, so then each event keeps it. */
	bool is_partial =
		query->filter || query->window.begin != TIME_MIN || query->window.end != TIME_MAX;
	struct pass *pass = pass_open(query, &(struct pass_request){ .gives_events = true,
								     .gives_internal = true,
								     .gives_gaps = true,
								     .gives_threads = is_partial });
	AUTO_FREE struct slice *slice = xmalloc(sizeof(*slice));
	struct error *error = NULL;

	while (!error && pass_next(pass, slice)) {
		error = ctf_writer_add(writer, slice->events, slice->count)
				?: check_signals(signals);
		pass_release(pass, slice);
	}
	pass_close(pass);
	return error ?: filter_check_machines(query->filter);
}

/* So that nobody takes what was left out for what did not happen. */
static void mark_as_thinned(struct timeline *timeline)
{
	vector_for_each(source, &timeline->sources) {
		(*source)->coverage = COVERAGE_TASKS;
		source_note(
			*source, NOTE_WARNING,
			"%s: merged through a filter, so durations that rest on events left out may be wrong",
			(*source)->path);
	}
}

static struct error *fill_ctf(struct session *session, const char *folder,
			      const struct held_signals *signals)
{
	struct query *query = &session->query;
	struct timeline *timeline = query->timeline;
	struct ctf_writer *writer = ctf_writer_create(timeline, folder, session->options->split);
	AUTO_FREE bool *kept = xcalloc(timeline->slots.count, sizeof(*kept));

	for (size_t slot = 0; slot < timeline->slots.count; slot++)
		kept[slot] = filter_may_accept(query->filter, timeline->slots.items[slot].class);
	struct error *error = feed_ctf(query, writer, signals);

	if (filter_thins_classes(query->filter))
		mark_as_thinned(timeline);
	error = error ?: ctf_writer_finish(writer, kept);

	ctf_writer_destroy(writer);
	return error ?: check_signals(signals);
}

static struct error *watch_signals(const void *signals)
{
	return check_signals(signals);
}

static struct error *fill_lttng(struct session *session, const char *folder,
				const struct held_signals *signals)
{
	return export_lttng(&session->query, folder,
			    &(struct interruption){ watch_signals, signals });
}

static struct error *fill_perfetto(struct session *session, const char *path,
				   const struct held_signals *signals)
{
	const struct analysis_options *options = &session->options->analysis;

	return export_perfetto(&session->query, path, options->spans, options->match,
			       &(struct interruption){ watch_signals, signals });
}

static struct error *fill_sqlite(struct session *session, const char *path,
				 const struct held_signals *signals)
{
	TRY(error_prefix(sql_export(&session->query, &session->options->analysis, path,
				    (struct sql_watch){ watch_signals, signals }),
			 "%s", session->options->output));
	return filter_check_machines(session->query.filter);
}

/* The first is the default. */
static const struct output_format {
	const char *name;
	struct error *(*fill)(struct session *session, const char *path,
			      const struct held_signals *signals);
	const char *signature, *kind; /* Of a format that is one file: see staged_file_check(). */
} formats[] = {
	{ "ctf", fill_ctf },
	{ "lttng", fill_lttng },
	{ "perfetto", fill_perfetto, PERFETTO_SIGNATURE, "a Perfetto trace that Weft wrote" },
	{ "sqlite", fill_sqlite, "SQLite format 3", "an SQLite database" },
};

static struct error *write_folder(struct session *session, const struct output_format *format)
{
	const struct options *options = session->options;
	CLEANUP(staging_end) struct staging staging = { 0 };
	struct held_signals signals;

	/* A refusal should not wait for the inputs to be read. */
	TRY(staging_check(&staging, options->output, options->force, &options->traces));
	TRY(session_open_all(session));
	hold_signals(&signals);
	struct error *error = staging_begin(&staging);

	error = error ?: format->fill(session, staging.folder, &signals);
	error = error ?: staging_commit(&staging);
	staging_end(&staging);
	pthread_sigmask(SIG_SETMASK, &signals.before, NULL);
	return error;
}

static struct error *write_file(struct session *session, const struct output_format *format)
{
	struct staged_file file = { session->options->output, session->options->force };
	struct held_signals signals;

	TRY(staged_file_check(&file, format->signature, format->kind));
	TRY(session_open_all(session));
	hold_signals(&signals);
	struct error *error = staged_file_begin(&file);

	error = error ?: format->fill(session, file.scratch, &signals);
	error = error ?: check_signals(&signals);
	error = error ?: staged_file_commit(&file);
	staged_file_end(&file);
	pthread_sigmask(SIG_SETMASK, &signals.before, NULL);
	return error;
}

static const struct output_format *find_format(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
		if (!strcmp(formats[i].name, name))
			return &formats[i];
	return NULL;
}

static struct error *refuse_format(const char *name)
{
	struct suggestion suggestion = { name };
	AUTO_BUFFER known = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		suggestion_offer(&suggestion, formats[i].name);
		buffer_printf(&known, "%s %s", i ? "," : "; Weft writes", formats[i].name);
	}
	return error_usage("--format: there is no format \"%s\"%s", name,
			   suggestion_hint(&suggestion, buffer_text(&known)));
}

static struct error *run_merge(struct session *session, const struct command *command)
{
	const char *output = session->options->output, *name = session->options->format;
	const struct output_format *format = name ? find_format(name) : formats;

	if (!format)
		return refuse_format(name);
	if (!output)
		return error_usage("say where to write, with -o OUT");
	if (!strcmp(output, "-"))
		return error_usage("a trace cannot go to standard output; name a folder with -o");
	/* This is how babeltrace2 is told the format. */
	if (find_format(output))
		return error_usage("-o names the output, and --format its format; for an output "
				   "called \"%s\", write -o ./%s",
				   output, output);
	if (session->options->split && format != formats)
		return error_usage("--split is for CTF, not for --format %s", name);
	if (session->options->analysis.spans.count && !format->signature)
		return error_usage("--span is for --format perfetto and sqlite");
	return format->signature ? write_file(session, format) : write_folder(session, format);
}

const struct command merge_command = {
	.name = "merge",
	.alias = "convert",
	.summary = "write all the traces as one, on one clock",
	.arguments = "-o OUT TRACE...",
	.description =
		"Writes the events of all traces as one CTF 1.8 trace, which babeltrace2 reads.\n"
		"Weft reads it back as the same sources, aligned. Of a damaged trace it keeps all\n"
		"that can be read. \"weft convert\" is the same command.\n"
		"--format lttng writes a folder for Trace Compass, as LTTng would have.\n"
		"--format perfetto writes a file for Perfetto.\n"
		"--format sqlite writes the tables of weft sql to a database file.\n",
	.examples = "  weft merge -o all lttng/ perf.data trace.dat\n"
		    "  weft merge -o stall --begin +2.5s --for 100ms host.dat guest.dat\n"
		    "  weft merge -o annotated lttng/ notes.csv\n"
		    "  weft merge -o experiment --split host/ guest/\n"
		    "  weft merge --format perfetto -o run.pftrace perf.data\n",
	.groups = GROUPS_READING | GROUP_MERGE | GROUP_SPANS,
	.run = run_merge,
};
