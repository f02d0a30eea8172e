#include "analysis/why/why.h"

#include "cli/command.h"

static struct error *run_why(struct session *session, const struct command *command)
{
	const struct options *options = session->options;
	struct why_request request = {
		.filter = &options->filter,
		.analysis = &options->analysis,
		.instance = options->instance,
		.slowest = options->slowest,
		.for_people = session_form(session) == FORM_TEXT,
		.rank = options->rank,
		.limit = options->limit,
	};

	TRY(session_open_all(session));
	struct result *result = result_create();
	struct error *error =
		why_run(&session->query, &request, result) ?: session_show(session, result);

	result_destroy(result);
	return error;
}

const struct command why_command = {
	.name = "why",
	.summary = "what a slow request, thread or vCPU was waiting for",
	.description =
		"Finds the critical path of a span, or of a thread or a vCPU over a window. Where\n"
		"the thread slept, the path goes on in whoever woke it, until it ends in running\n"
		"code, a wait for a CPU, a timer, a disk or the network. Given the traces of a\n"
		"guest and its host, it also names the host's thread that stole the vCPU's time.\n",
	.examples = "  weft why --span request --slowest guest.dat host.dat\n"
		    "  weft why --span 'submit..done' --match id --instance 42 session\n"
		    "  weft why --tid 247 --begin 93.813 --for 65ms perf.data\n"
		    "  weft why --vm guest1 --vcpu 0 --begin +2s --for 1s host.dat\n",
	.groups = GROUPS_READING | GROUP_OUTPUT | GROUP_SPANS | GROUP_WHY,
	.presets = "why",
	.run = run_why,
};
