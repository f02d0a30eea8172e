#include "analysis/why/why.h"

#include "cli/command.h"

enum {
	SHOWN_CAUSES = 8
};

/* What is explained of a trigger that is only an instant. */
#define BEFORE_INSTANT (100 * NS_PER_MS)

static const struct track *find_snapshot(const struct timeline *timeline)
{
	vector_for_each(track, &timeline->tracks)
		if (track->source->trigger && track->source->trigger->tid != NO_ID)
			return track;
	return NULL;
}

static struct error *explain_trigger(struct query *query, const struct track *track,
				     const struct why_options *why, struct result *result)
{
	const struct trigger *trigger = track->source->trigger;
	struct span time = { track_to_timeline(track, trigger->begin),
			     track_to_timeline(track, trigger->end) };

	if (time.begin == time.end)
		time = span_intersection(
			(struct span){ subtract_saturating(time.end, BEFORE_INSTANT), time.end },
			timeline_span(query->timeline));
	struct why_question question = { { track->machine, trigger->tid, NO_ID, NO_ID,
					   span_intersection(time, query->window) } };

	buffer_printf(&result->lead, "The snapshot's trigger: %s.\n", trigger->reason);
	result_set(result, "trigger", COLUMN_TEXT, cell_text(trigger->reason));
	return why_explain(query, &question, why, result);
}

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
	const struct track *snapshot = find_snapshot(session->query.timeline);

	if (!session->query.filter && snapshot)
		return explain_trigger(&session->query, snapshot, &why, result);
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
