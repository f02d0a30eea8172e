#include "analysis/why/why.h"

#include "cli/command.h"

enum {
	SHOWN_CAUSES = 8
};

static struct error *explain(struct session *session, struct result *result)
{
	const struct options *options = session->options;
	const struct filter_options *filter = &options->filter;
	struct why_options why = {
		.wants_vcpu = (filter->vms.count || filter->vcpus.count) && !filter->tids.count &&
			      !filter->comms.count,
		.for_people = session_form(session) == FORM_TEXT,
		.limit = options->limit == NOT_GIVEN ? SHOWN_CAUSES : options->limit,
		.spans = options->analysis.spans,
		.match = options->analysis.match,
		.instance = options->instance,
		.rank = options->rank == NOT_GIVEN ? 1 : options->rank,
	};

	if (!why.rank || why.rank > MAX_SPAN_RANK)
		return error_usage("--rank takes a number from 1 to %d", MAX_SPAN_RANK);
	if (options->slowest && why.rank > 1)
		return error_usage("choose one of --slowest and --rank");
	if (why.spans.count || why.match || why.instance || options->slowest ||
	    options->rank != NOT_GIVEN)
		return why_span(&session->query, &why, result);
	if (!session->query.filter)
		return error_usage("say what to explain: a thread (--tid, --comm), a vCPU (--vm, "
				   "--vcpu) or a span (--span)");
	return why_thread(&session->query, &why, result);
}

static struct error *run_why(struct session *session, const struct command *command)
{
	TRY(session_open_all(session));
	struct result *result = result_create();
	struct error *error = explain(session, result) ?: session_show(session, result);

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
	.run = run_why,
};
