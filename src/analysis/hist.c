/* Bar charts of a field's values, or of the durations of spans. */
#include <math.h>

#include "analysis/analyses.h"
#include "analysis/hist_keys.h"
#include "analysis/measure.h"
#include "analysis/spans.h"
#include "event/describe.h"

/* A key or a value that is new in every event would otherwise fill the memory. */
enum {
	MAX_ROWS = 20000,
	MAX_BARS = 100000,
};

struct hist_row {
	const char *key;
	const struct machine *machine;
	int64_t period;
	struct bars bars;
	struct slowness slow;
};

struct hist {
	struct analysis analysis;     /* Its aggregator has the slow list, but not the rows. */
	struct span_matcher *matcher; /* NULL if single events are counted. */
	struct named_field field;     /* Its name is NULL if durations are charted. */
	struct timeline_listener listener;
	struct hist_keys keys;
	struct bar_scale scale;
	struct string_map rows_by_key, saved_fields;
	VECTOR(struct hist_row *) rows;
	size_t bar_count;
	bool saw_field;
	struct buffer text;
};

static bool is_full(const struct hist *hist)
{
	return hist->rows.count > MAX_ROWS || hist->bar_count > MAX_BARS ||
	       hist->saved_fields.by_hash.count > MAX_BARS;
}

static struct hist_row *find_row(struct hist *hist, const char *name, const struct subject *subject,
				 const char *saved, const struct event *event, int64_t time)
{
	int64_t place[] = { aggregator_period(&hist->analysis.aggregator, time),
			    subject->trace->machine->index };

	hist->text.size = 0;
	buffer_add(&hist->text, place, sizeof(place));
	hist_keys_format(&hist->keys, name, subject, saved, event, &hist->text);
	struct string_entry *entry =
		string_map_add(&hist->rows_by_key, hist->text.data, hist->text.size);
	struct hist_row *row = entry->value;

	if (unlikely(!row)) {
		row = entry->value = xmalloc(sizeof(*row));
		*row = (struct hist_row){ entry->text + sizeof(place), subject->trace->machine,
					  place[0] };
		vector_push(&hist->rows, row);
	}
	return row;
}

/* A number that stands for a name, such as an exit's reason, is counted by that name. */
static void count_value(struct hist *hist, struct bars *bars, struct field_value value,
			const struct event *event)
{
	bool is_named = value.field && field_may_have_name(value.field) && !hist->scale.step;

	if (value.kind == VALUE_INTEGER && !is_named) {
		hist->bar_count +=
			bars_add_number(bars, &hist->scale,
					value.integer < 0 ? (long double)(int64_t)value.integer
							  : (long double)(uint64_t)value.integer);
	} else if (value.kind == VALUE_FLOAT && isfinite(value.real)) {
		hist->bar_count += bars_add_number(bars, &hist->scale, value.real);
	} else {
		hist->text.size = 0;
		add_value_name(&hist->text, value, event);
		hist->bar_count += bars_add_name(bars, model_intern(hist->analysis.model,
								    buffer_text(&hist->text),
								    hist->text.size));
	}
}

static void count_event(struct hist *hist, const struct moment *now, const struct thread *thread)
{
	const struct query *query = hist->analysis.query;
	struct field_value value = named_field_read(&hist->field, now->event);

	if (value.kind == VALUE_NONE)
		return;
	struct subject subject = event_subject(now->trace, now->event, thread);

	hist->saw_field = true;
	if (now->time < query->window.begin || now->time > query->window.end || is_full(hist) ||
	    !filter_accepts(query->filter, now->marks, &subject))
		return;
	/* The model's name comes first, since LTTng's context does not follow a renaming. */
	subject.comm = thread && thread->comm ? thread->comm : subject.comm;
	count_value(hist,
		    &find_row(hist, hist->field.name, &subject, NULL, now->event, now->time)->bars,
		    value, now->event);
}

static const void *save_fields(void *context, const struct moment *now)
{
	struct hist *hist = context;

	if (!hist->keys.has_fields || is_full(hist))
		return NULL;
	hist->text.size = 0;
	hist_keys_save(&hist->keys, now->event, &hist->text);
	return string_map_add(&hist->saved_fields, hist->text.data, hist->text.size)->text;
}

static void on_span(void *context, const struct moment *now, const struct matched_span *span)
{
	struct hist *hist = context;
	struct aggregator *aggregator = &hist->analysis.aggregator;
	struct measurement measurement = measure_span(span, span->name);
	struct moment end = { now->time, now->marks, now->event, span->first_trace };
	struct field_value value = { VALUE_INTEGER };

	if (hist->field.name)
		value = named_field_read(&hist->field, now->event);
	hist->saw_field |= value.kind != VALUE_NONE;
	if (value.kind == VALUE_NONE || !aggregator_admit(aggregator, &end, &measurement) ||
	    is_full(hist))
		return;
	struct subject subject = span_subject(span);
	const char *saved = span->kind == SPAN_SYSCALL
				    ? span->last_thread->data[hist->analysis.observer.index]
				    : span->note;

	if (!hist->field.name)
		value.integer = range_length(measurement.range);
	struct hist_row *row =
		find_row(hist, span->name, &subject, saved, now->event, measurement.range.begin);

	count_value(hist, &row->bars, value, now->event);
	if (unlikely(aggregator_is_slow(aggregator, &measurement)))
		aggregator_list_slow(aggregator, &row->slow, &end, &measurement, NULL);
}

static void on_event(struct observer *observer, const struct moment *now,
		     const struct binding *binding, struct thread *thread)
{
	struct hist *hist = container_of(observer, struct hist, analysis.observer);

	if (!hist->matcher) {
		if (!model_is_repeat(analysis_of(observer)->model, now))
			count_event(hist, now, thread);
		return;
	}
	if (binding->kind == KIND_SYSCALL_ENTRY && thread)
		thread->data[observer->index] = (void *)save_fields(hist, now);
}

static struct error *parse_step(struct bar_scale *scale, const char *typed)
{
	int64_t ns = 0;
	char *rest;

	if (scale->is_duration) {
		if (!parse_duration(typed, &ns) || ns <= 0)
			return error_usage("--linear takes a duration, such as 10us, not \"%s\"",
					   typed);
		scale->step = ns;
		return NULL;
	}
	scale->step = strtold(typed, &rest);
	if (*rest || !(scale->step >= 1e-9L && scale->step <= 0x1p64L) ||
	    (!scale->is_real && scale->step != floorl(scale->step)))
		return error_usage("--linear takes a %snumber above zero, not \"%s\"",
				   scale->is_real ? "" : "whole ", typed);
	return NULL;
}

static struct error *begin_spans(struct hist *hist, struct analysis *analysis)
{
	const struct analysis_options *options = analysis->options;
	struct span_request request = {
		.spans = options->syscalls.count ? options->syscalls : options->spans,
		.match = options->match,
		.found = on_span,
		.context = hist,
		.begun = save_fields,
		.only_syscalls = options->syscalls.count,
		.crosses_threads = true,
	};

	if (options->syscalls.count && (options->spans.count || options->match))
		return error_usage("--syscall goes with neither --span nor --match");
	return run_match_spans(analysis->run, request, &hist->matcher);
}

static void on_classes(struct timeline_listener *listener, size_t first_slot)
{
	struct hist *hist = container_of(listener, struct hist, listener);
	struct analysis *analysis = &hist->analysis;

	for (size_t slot = first_slot; slot < analysis->query->timeline->slots.count; slot++) {
		hist_keys_bind(&hist->keys, analysis->query, slot);
		if (hist->field.name && named_field_bind(&hist->field, analysis->query, slot) &&
		    !hist->matcher)
			analysis_want_slot(analysis, slot);
	}
	/* Bars of whole numbers and of reals do not merge, so the first value fixes the type. */
	if (!hist->saw_field && hist->field.is_real)
		hist->scale.is_real = analysis->aggregator.grouping.scale.is_real = true;
}

static struct error *begin(struct analysis *analysis)
{
	struct hist *hist = (struct hist *)analysis;
	const struct analysis_options *options = analysis->options;
	bool of_spans = options->spans.count || options->syscalls.count || options->match;

	if (!of_spans && !options->field)
		return error_usage(
			"say what to chart: --syscall NAME, --span SPAN or --field FIELD");
	if (!of_spans && options->threshold >= 0)
		return error_usage("--threshold is for spans; for a field, use --filter");
	TRY(hist_keys_parse(&hist->keys, analysis->query,
			    buffer_text(&analysis->aggregator.keys.fields)));
	if (options->field)
		TRY(named_field_find(&hist->field, analysis->query, !of_spans, "--field",
				     options->field, &hist->keys.arena));
	hist->scale = (struct bar_scale){ hist->field.is_real, !options->field };
	if (options->linear)
		TRY(parse_step(&hist->scale, options->linear));
	analysis->aggregator.grouping.scale = hist->scale;
	if (of_spans)
		TRY(begin_spans(hist, analysis));
	timeline_listen(analysis->query->timeline, &hist->listener, on_classes);
	return NULL;
}

static void gather(const struct aggregator *aggregator, struct groups *groups)
{
	const struct hist *hist = container_of(aggregator, struct hist, analysis.aggregator);

	vector_for_each(each, &hist->rows) {
		struct hist_row *row = *each;
		struct group member = { aggregator_label(aggregator, row->machine, row->period),
					.measures.slow = row->slow, .bars = &row->bars };

		member.label.names[0] = row->key;
		groups_add(groups, &member);
	}
}

static void fill(const struct grouping *grouping, const struct group *group, struct result *result,
		 struct cell *cells)
{
	struct table *chart = bars_chart(group->bars, &grouping->scale, result);
	const struct group_label *label = &group->label;
	AUTO_BUFFER title = { 0 };
	char time[UNIT_TEXT_SIZE];

	buffer_add_text(&title, group->key);
	if (grouping->shows_machines && !(grouping->by & BY_MACHINE))
		buffer_printf(&title, " on %s", label->machine ?: "?");
	if (grouping->shows_traces && !(grouping->by & BY_TRACE) && label->trace)
		buffer_printf(&title, " in %s", label->trace->name);
	if (grouping->has_periods)
		buffer_printf(&title, ", from %s", format_seconds(time, label->begin));
	chart->title = cell_printf(result, "%s:", buffer_text(&title)).text;
	bars_statistics(group->bars, &grouping->scale, cells);
	cells[BARS_STATISTICS] = cell_table(chart);
}

static struct error *check_input(struct hist *hist, struct analysis *analysis)
{
	if (is_full(hist))
		return error_new(
			"hist keeps up to %d rows and %d bars, and this needs more; choose "
			"another --by, or a larger --linear or --interval",
			MAX_ROWS, MAX_BARS);
	if (analysis->options->syscalls.count && !model_count(analysis->model, KIND_SYSCALL_ENTRY))
		return missing_events(analysis, &syscalls_recipe);
	if (hist->matcher)
		TRY(spans_check(analysis, hist->matcher));
	if (hist->field.name && !hist->saw_field)
		return error_new("no %s that was recorded has the field \"%s\"",
				 hist->matcher ? "end of a span" : "such event", hist->field.name);
	return NULL;
}

static struct error *finish(struct analysis *analysis)
{
	struct hist *hist = (struct hist *)analysis;

	TRY(check_input(hist, analysis));
	result_set(analysis->result, "field", COLUMN_TEXT, cell_text(hist->field.name));
	return NULL;
}

static void free_rows(struct hist *hist)
{
	vector_for_each(row, &hist->rows) {
		bars_free(&(*row)->bars);
		free(*row);
	}
	vector_free(&hist->rows);
	string_map_free(&hist->rows_by_key);
	hist->rows_by_key = (struct string_map){ 0 };
}

/* Called as a live interval ends. The bars are recounted, since those that repeat have merged. */
static void clear(struct aggregator *aggregator)
{
	struct hist *hist = container_of(aggregator, struct hist, analysis.aggregator);

	if (is_full(hist))
		timeline_note(aggregator->query->timeline, NOTE_WARNING,
			      "hist keeps up to %d rows and %d bars, so some events were left out; "
			      "choose another --by, or a larger --linear",
			      MAX_ROWS, MAX_BARS);
	free_rows(hist);
	hist->bar_count = 0;
	vector_for_each(group, &aggregator->past.list)
		hist->bar_count += (*group)->bars->by_index.count + (*group)->bars->by_name.count;
}

static void release(struct analysis *analysis)
{
	struct hist *hist = (struct hist *)analysis;

	timeline_unlisten(&hist->listener);
	free_rows(hist);
	string_map_free(&hist->saved_fields);
	buffer_free(&hist->text);
	hist_keys_free(&hist->keys);
}

/* A field's values are shown as counts. */
static const struct column columns[] = {
	{ "count", "Count", COLUMN_COUNT },
	{ "total_ns", "Total", COLUMN_DURATION },
	{ "min_ns", "Min", COLUMN_DURATION },
	{ "mean_ns", "Mean", COLUMN_DURATION },
	{ "p50_ns", "p50", COLUMN_DURATION },
	{ "p99_ns", "p99", COLUMN_DURATION },
	{ "max_ns", "Max", COLUMN_DURATION },
	{ "buckets", "", COLUMN_CHART },
	{ NULL },
};

static const struct aggregator_spec spec = {
	.what = "spans",
	.default_by = "name",
	.takes_fields = true,
	.names = { { "name", "Span" } },
	.columns = columns,
	.fill = fill,
	.order = "count",
	.if_empty = "Nothing is in that window and filter.",
	.gather = gather,
	.clear = clear,
};

const struct analysis_type hist_analysis = {
	.name = "hist",
	.summary = "a bar chart of any field or span",
	.description =
		"Charts the durations of a system call or a span, or the values of a field, in\n"
		"powers of two. With both, it charts that field of the span's last event.\n"
		"--by takes any field, or name, comm, thread, tid, pid, cpu, vm and vcpu.\n",
	.examples = "  weft hist --syscall read perf.data\n"
		    "  weft hist --syscall read --field ret --by comm trace.dat\n"
		    "  weft hist --span request --linear 1ms --interval 10s ~/lttng-traces/app\n"
		    "  weft hist -e block_rq_issue --field bytes --by rwbs trace.dat\n",
	.groups = GROUPS_AGGREGATED | GROUP_SPANS | GROUP_HIST,
	.size = sizeof(struct hist),
	.spec = &spec,
	.observer = { .event = on_event },
	.begin = begin,
	.finish = finish,
	.release = release,
};
