/* Runs what the commands of the same names run. */
#include "analysis/analyses.h"
#include "analysis/info.h"
#include "analysis/report/report.h"
#include "analysis/run_pair.h"
#include "analysis/sync.h"
#include "analysis/why/why.h"
#include "api/options.h"
#include "base/suggest.h"
#include "open/answer.h"
#include "sql/sql.h"

/* One call's state. Starts zeroed, and must not move. */
struct analysis_call {
	struct weft_analysis_options given;
	struct analysis_options options;
	struct render_options render;
	struct weft_timeline *timeline;
	struct selected selected;
	struct result *result;
	/* The result may borrow names from these. */
	struct sql_statement *statement;
	struct run_pair pair;
};

static struct error *read_options(struct analysis_call *call,
				  const struct weft_analysis_options *options)
{
	static const enum output_form forms[] = { [WEFT_FORM_JSON] = FORM_JSON,
						  [WEFT_FORM_CSV] = FORM_CSV,
						  [WEFT_FORM_TEXT] = FORM_TEXT };
	struct weft_analysis_options *given = &call->given;

	TRY(COPY_OPTIONS(weft_analysis_options, given, options, limit));
	if ((size_t)given->form >= ARRAY_SIZE(forms))
		return error_usage("libweft %s has no form %d", WEFT_VERSION, given->form);
	if (given->interval_ns < 0 || given->threshold_ns < 0)
		return error_usage("neither an interval nor a threshold can be negative");
	call->render = (struct render_options){ forms[given->form], given->limit,
						given->limit > INT64_MAX ? 0 : given->limit };
	call->options = (struct analysis_options){
		.by = borrow_optional(&given->by),
		.interval = given->interval_ns ?: -1,
		.threshold = given->threshold_ns ?: -1,
		.only_slow = given->only_slow,
		.hist = given->hist,
		.include_idle = given->include_idle,
		.spans = borrow_list(given->spans),
		.match = given->match,
		.folded = given->folded,
		.field = given->field,
		.linear = given->linear,
		.syscalls = borrow_list(given->syscalls),
	};
	return NULL;
}

static struct error *start_call(struct analysis_call *call, struct weft_timeline *timeline,
				const struct weft_analysis_options *options)
{
	call->timeline = timeline;
	call->result = result_create();
	return read_options(call, options)
		       ?: selected_open(&call->selected, timeline, call->given.selection);
}

static struct weft_error *end_call(struct analysis_call *call, struct error *error,
				   struct weft_result **result)
{
	struct query *query = &call->selected.query;

	error = error ?: answer_finish(query, call->given.sort, call->result);
	if (!error && call->result->error) {
		error = call->result->error;
		call->result->error = NULL;
	}
	if (query->timeline)
		note_losses(query);
	*result = error ? NULL : publish_result(call->result, call->render);
	if (error)
		result_destroy(call->result);
	sql_close(call->statement);
	run_pair_free(&call->pair);
	selected_close(&call->selected);
	return publish_error(error);
}

static struct error *run_info(struct analysis_call *call)
{
	info_run(&call->selected.query, call->result);
	return NULL;
}

static struct error *run_sync(struct analysis_call *call)
{
	sync_describe(call->selected.query.timeline, call->result);
	return NULL;
}

static struct error *run_why(struct analysis_call *call)
{
	struct why_request request = {
		.filter = &call->selected.filter,
		.analysis = &call->options,
		.instance = call->given.instance,
		.for_people = call->render.form == FORM_TEXT,
		.rank = saturate(call->given.rank) ?: -1,
		.limit = call->render.has_limit ? (int64_t)call->render.limit : -1,
	};

	return why_run(&call->selected.query, &request, call->result);
}

static struct error *run_report(struct analysis_call *call)
{
	bool is_one_screen = call->render.form == FORM_TEXT && !call->render.has_limit;
	struct report_options options = { call->timeline->arguments,
					  is_one_screen ? SHOWN_FINDINGS : call->render.limit };

	report_run(&call->selected.query, &options, call->result);
	return NULL;
}

/* What can be asked for besides analysis_types[]. */
static const struct other {
	const char *name;
	struct error *(*run)(struct analysis_call *call);
} others[] = {
	{ "info", run_info }, { "sync", run_sync }, { "why", run_why }, { "report", run_report }
};

static struct error *refuse_name(const char *name, bool is_diff)
{
	struct suggestion suggestion = { name };
	AUTO_BUFFER known = { 0 };

	for (const struct analysis_type *const *type = analysis_types; *type; type++) {
		suggestion_offer(&suggestion, (*type)->name);
		buffer_printf(&known, "%s %s", known.size ? "," : "; there are", (*type)->name);
	}
	for (size_t i = 0; !is_diff && i < ARRAY_SIZE(others); i++) {
		suggestion_offer(&suggestion, others[i].name);
		buffer_printf(&known, ", %s", others[i].name);
	}
	return error_usage("%s no analysis \"%s\"%s", is_diff ? "diff has" : "there is", name,
			   suggestion_hint(&suggestion, buffer_text(&known)));
}

static struct error *analyze(struct analysis_call *call, const char *name)
{
	const struct analysis_type *type = analysis_find(name);

	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		if (!strcmp(others[i].name, name))
			return others[i].run(call);
	if (!type)
		return refuse_name(name, false);
	bool is_folded = type == &spans_analysis && call->options.folded;
	struct analysis_run run = { is_folded ? &folded_analysis : type, &call->options };

	analyses_run(&call->selected.query, &run, 1);
	result_destroy(call->result);
	call->result = run.result;
	return run.error;
}

struct weft_error *weft_analyze(struct weft_timeline *timeline, const char *analysis,
				const struct weft_analysis_options *options,
				struct weft_result **result)
{
	USE_C_LOCALE;
	struct analysis_call call = { 0 };

	return end_call(&call, start_call(&call, timeline, options) ?: analyze(&call, analysis),
			result);
}

static struct error *run_side(struct analysis_call *call, struct weft_timeline *timeline)
{
	const char *path = timeline->paths.count ? timeline->paths.items[0]
						 : timeline->sources.items[0].trace->source->path;
	AUTO_SELECTED selected = { 0 };

	TRY(selected_open(&selected, timeline, call->given.selection));
	TRY(run_pair_add(&call->pair, path, &selected.query));
	note_losses(&selected.query);
	return NULL;
}

static struct error *compare(struct analysis_call *call, struct weft_timeline *good,
			     struct weft_timeline *bad, const char *name)
{
	const struct analysis_type *type = analysis_find(name);

	if (!type)
		return refuse_name(name, true);
	TRY(run_pair_begin(&call->pair, type, &call->options));
	TRY(run_side(call, good));
	TRY(run_side(call, bad));
	return run_pair_diff(&call->pair, call->result);
}

struct weft_error *weft_diff(struct weft_timeline *good, struct weft_timeline *bad,
			     const char *analysis, const struct weft_analysis_options *options,
			     struct weft_result **result)
{
	USE_C_LOCALE;
	struct analysis_call call = { .result = result_create() };

	return end_call(&call, read_options(&call, options) ?: compare(&call, good, bad, analysis),
			result);
}

static struct error *run_sql(struct analysis_call *call, const char *text)
{
	TRY(sql_prepare(&call->selected.query, &call->options, text, &call->statement));
	struct table *rows = sql_add_table(call->statement, call->result);

	rows->is_log = true;
	TRY(sql_fill_table(call->statement, rows, call->render.limit ?: SIZE_MAX));
	sql_stop(call->statement);
	return NULL;
}

struct weft_error *weft_sql(struct weft_timeline *timeline, const char *statement,
			    const struct weft_analysis_options *options,
			    struct weft_result **result)
{
	USE_C_LOCALE;
	struct analysis_call call = { 0 };

	return end_call(&call, start_call(&call, timeline, options) ?: run_sql(&call, statement),
			result);
}
