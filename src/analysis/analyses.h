/* A new analysis is a file, a line here and in analyses.c, and a command in src/cli/analyses.c. */
#pragma once

#include "analysis/analysis.h"

extern const struct analysis_type exits_analysis;
extern const struct analysis_type vcpus_analysis;
extern const struct analysis_type sched_analysis;
extern const struct analysis_type syscalls_analysis;
extern const struct analysis_type irqs_analysis;
extern const struct analysis_type io_analysis;
extern const struct analysis_type spans_analysis, folded_analysis, hist_analysis;

/* Those that have a command of their name. Ends with NULL. */
extern const struct analysis_type *const analysis_types[];
/* NULL if it is none of them. */
const struct analysis_type *analysis_find(const char *name);

/* For those that need the scheduler's events. */
extern const struct recipe scheduler_recipe;
extern const struct recipe syscalls_recipe;

static inline bool model_saw_switches(const struct model *model)
{
	return model_count(model, KIND_SWITCH) || model_count(model, KIND_SWITCH_IN) ||
	       model_count(model, KIND_OWN_SWITCH) || model_count(model, KIND_RUNSTATE);
}
