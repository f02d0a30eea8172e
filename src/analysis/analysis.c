#include "analysis/analysis.h"

#include "timeline/seek.h"

struct analysis *analysis_begin(struct run *driver, struct analysis_run *run)
{
	struct analysis *analysis = xcalloc(1, run->type->size);

	*analysis = (struct analysis){
		run->type->observer, run->type,	      run->options, driver->query,
		driver->model,	     result_create(), driver
	};
	run->error = run->type->begin(analysis);
	if (!run->error)
		model_observe(driver->model, &analysis->observer);
	return analysis;
}

/* A class whose events the analysis would have used if it could read them, or NULL. */
static const struct event_class *find_unreadable(const struct analysis *analysis)
{
	unsigned families = analysis->type->families;

	if (!families || analysis->type->counts_states)
		families |= FAMILY_BIT(FAMILY_SCHEDULER);

	vector_for_each(slot, &analysis->query->timeline->slots) {
		const struct event_class *class = slot->class;
		const struct binding *binding = &analysis->query->vocabulary->bindings[class->slot];
		enum event_kind kind = binding->intended_kind;

		if (!kind || !(families & FAMILY_BIT(intended_family(binding))))
			continue;
		if (analysis->model) {
			if (model_has_any(analysis->model, kind) &&
			    !model_count(analysis->model, kind))
				return class;
			continue;
		}
		AUTO_FREE bool *only = xcalloc(class->source->classes.count, sizeof(*only));

		only[class->index] = true;
		if (class->source->live || source_has_any(class->source, only))
			return class;
	}
	return NULL;
}

void analysis_end(struct analysis *analysis, struct analysis_run *run)
{
	run->error = run->error ?: run->type->finish(analysis);
	run->has_unreadable = run->error && find_unreadable(analysis);
	run->result = run->error ? NULL : analysis->result;
	if (run->type->release)
		run->type->release(analysis);
	if (run->error)
		result_destroy(analysis->result);
	free(analysis);
}

static void abandon_analysis(struct analysis *analysis, struct analysis_run *run)
{
	error_free(run->error);
	if (run->type->release)
		run->type->release(analysis);
	result_destroy(analysis->result);
	free(analysis);
}

/* Returns false, with no results, if the pass met gaps that it should have known of beforehand. */
static bool try_analyses(struct query *query, struct analysis_run *runs, size_t count,
			 struct event_counts *counted, struct left_out *left_out)
{
	AUTO_FREE struct analysis **analyses = xcalloc(count, sizeof(struct analysis *));
	struct run_request request = { .gives_events = counted,
				       .has_observers = true,
				       .families = filter_families(query->filter),
				       .on_gaps = GAPS_REPEAT,
				       .notes_doubts = true };
	bool any_began = false;

	for (size_t i = 0; i < count; i++)
		request.families |= runs[i].type->families;
	struct run *driver = run_open(query, &request);

	for (size_t i = 0; i < count; i++) {
		analyses[i] = analysis_begin(driver, &runs[i]);
		any_began |= !runs[i].error;
	}
	if (counted)
		event_counts_take(counted, driver);
	bool must_repeat = any_began && !counted ? !run_to_end(driver) : !run_finish(driver);
	const struct model_doubts *doubts = model_doubts(driver->model);

	for (size_t i = 0; i < count; i++) {
		if (must_repeat)
			abandon_analysis(analyses[i], &runs[i]);
		else
			analysis_end(analyses[i], &runs[i]);
	}
	*left_out = (struct left_out){ doubts->inconsistencies, 0, doubts->without_thread,
				       doubts->inferred_gaps, doubts->is_partial };
	vector_for_each(events, &doubts->unreadable)
		left_out->unreadable += events->count;
	run_close(driver);
	return !must_repeat;
}

struct left_out analyses_run_counting(struct query *query, struct analysis_run *runs, size_t count,
				      struct event_counts *counted)
{
	struct left_out left_out;

	while (!try_analyses(query, runs, count, counted, &left_out))
		;
	return left_out;
}

void analysis_want(struct analysis *analysis, enum event_kind kind)
{
	const struct binding *bindings = analysis->query->vocabulary->bindings;

	for (size_t slot = 0; slot < analysis->query->timeline->slots.count; slot++)
		analysis->run->wanted[slot] |=
			bindings[slot].kind == kind || bindings[slot].intended_kind == kind;
}

void analysis_want_slot(struct analysis *analysis, size_t slot)
{
	enum family family = analysis->query->vocabulary->bindings[slot].family;

	analysis->run->wanted[slot] = true;
	model_follow(analysis->model, FAMILY_BIT(family) & ALL_FAMILIES);
}

static struct error *unreadable_events(const struct analysis *analysis, const struct recipe *recipe,
				       const struct event_class *class)
{
	struct error *error = error_new(
		"%s needs %s, and the %s events of %s are in a form that Weft cannot read",
		analysis->type->name, recipe->events, class->name, class->source->path);

	error->advice =
		xstrdup("See their fields with weft print, and name the right ones with --map.\n"
			"If the trace is text, try the file that it was printed from.\n");
	return error;
}

char *recipe_advice(const struct recipe *recipe)
{
	struct buffer advice = { 0 };

	buffer_add_text(&advice, "Record them with one of:\n");
	buffer_printf(&advice, "  weft record -o trace %s\n", recipe->weft);
	if (recipe->perf)
		buffer_printf(&advice, "  perf record -a -k mono -e %s\n", recipe->perf);
	if (recipe->trace_cmd)
		buffer_printf(&advice, "  trace-cmd record -C mono -e %s\n", recipe->trace_cmd);
	if (recipe->lttng)
		buffer_printf(&advice, "  lttng enable-event -k %s\n", recipe->lttng);
	if (recipe->xentrace)
		buffer_printf(&advice, "  xentrace -D -e %s trace.xen\n", recipe->xentrace);
	return buffer_text(&advice);
}

struct error *missing_events(const struct analysis *analysis, const struct recipe *recipe)
{
	const struct timeline *timeline = analysis->query->timeline;
	const struct event_class *unreadable = find_unreadable(analysis);

	if (unreadable)
		return unreadable_events(analysis, recipe, unreadable);
	struct error *error = error_new(
		"%s needs %s, and %s none", analysis->type->name, recipe->events,
		timeline->traces.count > 1 ? "these traces have"
					   : cell_printf(analysis->result, "%s has",
							 timeline->traces.items->source->path)
						     .text);

	error->advice = recipe_advice(recipe);
	return error;
}
