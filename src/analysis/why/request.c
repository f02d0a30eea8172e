/* From what the user said to what is explained. */
#include "analysis/why/why.h"

enum {
	SHOWN_CAUSES = 8
};

/* What is explained of a trigger that is only an instant. */
#define BEFORE_INSTANT (100 * NS_PER_MS)

static const struct trace *find_snapshot(const struct timeline *timeline)
{
	vector_for_each(trace, &timeline->traces)
		if (trace->source->trigger && trace->source->trigger->tid != NO_ID)
			return trace;
	return NULL;
}

static struct error *explain_trigger(struct query *query, const struct trace *trace,
				     const struct why_options *why, struct result *result)
{
	const struct trigger *trigger = trace->source->trigger;
	struct time_range time = { trace_to_timeline(trace, trigger->begin),
				   trace_to_timeline(trace, trigger->end) };

	if (time.begin == time.end)
		time = range_intersection(
			(struct time_range){ subtract_saturating(time.end, BEFORE_INSTANT),
					     time.end },
			timeline_range(query->timeline));
	struct why_question question = {
		{ trace->machine, make_thread_id(trace->machine, trigger->tid, NO_ID, NO_ID),
		  range_intersection(time, query->window) }
	};

	buffer_printf(&result->lead, "The snapshot's trigger: %s.\n", trigger->reason);
	result_set(result, "trigger", COLUMN_TEXT, cell_text(trigger->reason));
	return why_explain(query, &question, why, result);
}

struct error *why_run(struct query *query, const struct why_request *request, struct result *result)
{
	const struct filter_options *filter = request->filter;
	struct why_options why = {
		.wants_vcpu = (filter->vms.count || filter->vcpus.count) && !filter->tids.count &&
			      !filter->comms.count,
		.for_people = request->for_people,
		.limit = request->limit < 0 ? SHOWN_CAUSES : request->limit,
		.spans = request->analysis->spans,
		.match = request->analysis->match,
		.instance = request->instance,
		.rank = request->rank < 0 ? 1 : request->rank,
	};

	if (!why.rank || why.rank > MAX_SPAN_RANK)
		return error_usage("--rank takes a number from 1 to %d", MAX_SPAN_RANK);
	if (request->slowest && why.rank > 1)
		return error_usage("choose one of --slowest and --rank");
	if (why.spans.count || why.match || why.instance || request->slowest || request->rank >= 0)
		return why_span(query, &why, result);
	if (query->filter)
		return why_thread(query, &why, result);
	const struct trace *snapshot = find_snapshot(query->timeline);

	if (!snapshot)
		return error_usage("say what to explain: a thread (--tid, --comm), a vCPU (--vm, "
				   "--vcpu) or a span (--span)");
	return explain_trigger(query, snapshot, &why, result);
}
