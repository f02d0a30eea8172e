/* The durations of pairs of events and of functions, and their self time. */
#include "analysis/spans.h"

#include <inttypes.h>
#include <stdio.h>

#include "analysis/analyses.h"
#include "analysis/measure.h"
#include "analysis/sums.h"

enum {
	SUM_SELF
};

struct spans {
	struct analysis analysis;
	struct span_matcher *matcher;
	struct map names; /* From an interned name to its struct shared_name. */
};

/* A function and a pair of events may share a name, as request() and request_begin do. */
struct shared_name {
	bool is_of_pair;
	char of_call[]; /* The name of the function's row, with room for "()". */
};

static const char *value_name(struct model *model, struct cell value)
{
	char digits[UNIT_TEXT_SIZE];

	if (value.kind == CELL_INTEGER)
		return model_intern(model, digits, sprintf(digits, "%" PRId64, value.integer));
	return value.kind == CELL_TEXT ? model_intern(model, value.text, strlen(value.text)) : NULL;
}

/* A function's row gets "()" once a pair is seen to have its name. */
static const char *row_name(struct spans *spans, const struct matched_span *span)
{
	struct shared_name *name = map_get(&spans->names, (uintptr_t)span->name);

	if (unlikely(!name)) {
		size_t length = strlen(span->name);

		name = xcalloc(1, sizeof(*name) + length + sizeof("()"));
		memcpy(name->of_call, span->name, length);
		map_put(&spans->names, (uintptr_t)span->name, name);
	}
	if (span->kind != SPAN_PAIR)
		return name->of_call;
	if (!name->is_of_pair)
		memcpy(strchr(name->of_call, '\0'), "()", sizeof("()"));
	name->is_of_pair = true;
	return span->name;
}

static void on_span(void *context, const struct moment *now, const struct matched_span *span)
{
	struct analysis *analysis = context;
	struct aggregator *aggregator = &analysis->aggregator;
	struct measurement measurement = measure_span(span, row_name(context, span));
	struct moment end = { now->time, now->marks, now->event, span->first_trace };

	if (!aggregator_admit(aggregator, &end, &measurement))
		return;
	if (aggregator->by & BY_SECOND_NAME)
		measurement.names[1] = value_name(aggregator->model, cell_span_value(span->value));
	struct aggregator_row *row = aggregator_count(aggregator, &end, &measurement);
	bool changed_thread = span->last_thread && span->last_thread != span->first_thread;

	row->measures.sums[SUM_SELF] = add_saturating(row->measures.sums[SUM_SELF], span->self_ns);
	row->measures.repeated_ns =
		add_saturating(row->measures.repeated_ns,
			       min(span->recursive_ns, range_length(measurement.range)));
	measurement.names[1] = NULL;
	if (unlikely(aggregator_is_slow(aggregator, &measurement)))
		aggregator_list_slow(
			aggregator, &row->measures.slow, &end, &measurement,
			(struct cell[]){
				cell_integer(span->self_ns), cell_span_value(span->value),
				cell_id(changed_thread ? span->last_thread->tid : NO_ID) });
}

static void on_unfinished(void *context, const struct unfinished_span *unfinished)
{
	struct analysis *analysis = context;
	const struct matched_span *span = &unfinished->span;
	const struct histogram *finished = unfinished->finished;
	struct measurement measurement = measure_span(span, row_name(context, span));

	if (!unfinished->is_overdue && analysis->options->threshold < 0)
		return;
	aggregator_list_unfinished(&analysis->aggregator,
				   &(struct moment){ span->range.end, .trace = span->first_trace },
				   &measurement,
				   (struct cell[]){ cell_span_value(span->value),
						    cell_integer(saturate(finished->count)),
						    cell_percentile(finished, 50) });
}

static struct error *begin(struct analysis *analysis)
{
	struct span_request request = {
		.spans = analysis->options->spans,
		.match = analysis->options->match,
		.skips_functions = analysis->options->skips_functions,
		.found = on_span,
		.context = analysis,
		.crosses_threads = true,
		.wants_unfinished = true,
	};

	return run_match_spans(analysis->run, request, &((struct spans *)analysis)->matcher);
}

static struct error *missing_spans(const struct analysis *analysis)
{
	static const struct recipe recipe = {
		"events named X_begin and X_end, or the entries and exits of functions",
		.trace_cmd = "ftrace:print -p function_graph -g FUNCTION",
		.lttng = "lttng_logger && lttng enable-event -u --all",
		.weft = "-a --function-graph FUNCTION",
	};
	struct error *error = missing_events(analysis, &recipe);
	AUTO_FREE char *advice = error->advice;

	error->advice = xasprintf(
		"%sOr name any two events, with --span 'BEGIN..END'.\nA program can mark its own spans, with <weft/tracer.h>.\n",
		advice);
	return error;
}

struct error *spans_check(struct analysis *analysis, struct span_matcher *matcher)
{
	TRY(span_matcher_finish(matcher));
	struct span_counts counts = span_matcher_counts(matcher);
	bool has_both_ends = counts.never_begun && counts.never_ended;

	result_set(analysis->result, "never_ended", COLUMN_COUNT, cell_integer(counts.never_ended));
	result_set(analysis->result, "never_begun", COLUMN_COUNT, cell_integer(counts.never_begun));
	if ((counts.never_begun || counts.never_ended) && !analysis->options->skips_functions)
		timeline_note(analysis->query->timeline, NOTE_INFO,
			      "spans left out: %" PRIu64 " with no end, %" PRIu64 " with no begin",
			      counts.never_ended, counts.never_begun);
	if (counts.found || counts.cut_by_gaps || result_find(analysis->result, "unfinished"))
		return NULL;
	/* An end alone, such as lttng_statedump_end, is no sign of spans. */
	if (!analysis->options->spans.count && !counts.never_ended)
		return missing_spans(analysis);
	return error_new("no span both begins and ends%s",
			 !has_both_ends		    ? " in the trace"
			 : analysis->options->match ? " with the same value of --match"
						    : " on one thread; pair the events by a field, "
						      "with --match");
}

static void fill(const struct grouping *grouping, const struct group *group, struct result *result,
		 struct cell *cells)
{
	cells[0] = cell_integer(group->measures.sums[SUM_SELF]);
}

static void list_unfinished(struct analysis *analysis, int64_t now)
{
	span_matcher_visit_unfinished(((struct spans *)analysis)->matcher, now,
				      max(analysis->options->threshold, 0), on_unfinished,
				      analysis);
}

static struct error *finish(struct analysis *analysis)
{
	list_unfinished(analysis, TIME_MAX);
	return spans_check(analysis, ((struct spans *)analysis)->matcher);
}

static void release(struct analysis *analysis)
{
	struct spans *spans = (struct spans *)analysis;

	map_for_each(entry, &spans->names)
		free(entry->value);
	map_free(&spans->names);
}

static const struct column columns[] = { { "self_ns", "Self", COLUMN_DURATION }, { NULL } };

static const struct aggregator_spec spec = {
	.what = "spans",
	.default_by = "name",
	.keys = { { "name", BY_NAME }, { "span", BY_NAME }, { "value", BY_SECOND_NAME } },
	.names = { { "name", "Span" }, { "value", "Value" } },
	.details = { { "self_ns", "Self", COLUMN_DURATION },
		     { "value", "Value", COLUMN_ID },
		     { "end_tid", "Ended by", COLUMN_ID } },
	.unfinished_details = { [UNFINISHED_VALUE] = { "value", "Value", COLUMN_ID },
				[UNFINISHED_PEERS] = { "count", "Finished", COLUMN_COUNT },
				[UNFINISHED_PEERS_P50_NS] = { "p50_ns", "Their p50",
							      COLUMN_DURATION } },
	.columns = columns,
	.has_statistics = true,
	.fill = fill,
};

const struct analysis_type spans_analysis = {
	.name = "spans",
	.summary = "functions and pairs of events; flame graphs",
	.description =
		"Times every X_begin and X_end, and the functions of function_graph or of LTTng's\n"
		"entry and exit events. Self time leaves out the spans inside. --span names any\n"
		"other pair. --folded also takes sampled call chains.\n"
		"--by name is the default; --by name,value keeps each id apart.\n" COMMON_KEYS_HELP,
	.examples =
		"  weft spans --symbols ./server ~/lttng-traces/app\n"
		"  weft spans --span 'request_begin..request_end' --match id --threshold 9ms app/\n"
		"  weft spans --span 'sched_waking..sched_switch' --match pid=next_pid trace.dat\n"
		"  weft spans --folded perf.data | flamegraph.pl > cpu.svg\n",
	.groups = GROUPS_AGGREGATED | GROUP_SPANS | GROUP_FOLDED,
	.size = sizeof(struct spans),
	.spec = &spec,
	.begin = begin,
	.finish = finish,
	.list_unfinished = list_unfinished,
	.release = release,
};
