#include <signal.h>

#include "cli/command.h"
#include "open/output.h"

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

static struct error *check_signals(const void *context)
{
	const struct held_signals *signals = context;
	sigset_t pending;

	sigpending(&pending);
	for (size_t i = 0; i < ARRAY_SIZE(stopping_signals); i++)
		if (sigismember(&pending, stopping_signals[i]) &&
		    sigismember(&signals->held, stopping_signals[i]))
			return error_new("interrupted");
	return NULL;
}

static struct error *write_output(struct session *session, struct output *output)
{
	struct held_signals signals;

	TRY(session_open_all(session));
	if (session->capture.live.queue)
		output->permissions.level = READABLE_BY_OWNER;
	hold_signals(&signals);
	struct error *error = output_write(output, &session->query,
					   (struct interruption){ check_signals, &signals });

	session->capture.live.parts_are_merged = !error;
	pthread_sigmask(SIG_SETMASK, &signals.before, NULL);
	return error;
}

static struct error *run_merge(struct session *session, const struct command *command)
{
	const struct options *options = session->options;
	CLEANUP(output_free)
	struct output output = { .path = options->output,
				 .format_name = options->format,
				 .force = options->force,
				 .split = options->split,
				 .analysis = &options->analysis };

	if (!output.path)
		return error_usage("say where to write, with -o OUT");
	if (!strcmp(output.path, "-"))
		return error_usage("a trace cannot go to standard output; name a folder with -o");
	/* This is how babeltrace2 is told the format. */
	if (is_output_format(output.path))
		return error_usage("-o names the output, and --format its format; for an output "
				   "called \"%s\", write -o ./%s",
				   output.path, output.path);
	/* A refusal should not wait for the inputs to be read. */
	TRY(output_check(&output, &options->traces));
	return write_output(session, &output);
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
