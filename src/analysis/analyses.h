/* A new analysis is a file, a line here, and a command in src/cli/analyses.c. */
#pragma once

#include "analysis/analysis.h"

extern const struct analysis_type exits_analysis;
extern const struct analysis_type vcpus_analysis;
extern const struct analysis_type sched_analysis;
extern const struct analysis_type syscalls_analysis;
extern const struct analysis_type irqs_analysis;
extern const struct analysis_type io_analysis;
extern const struct analysis_type spans_analysis, folded_analysis, hist_analysis;

/* For those that need the scheduler's events. */
extern const struct recipe scheduler_recipe;
extern const struct recipe syscalls_recipe;

static inline bool model_saw_switches(const struct model *model)
{
	return model_count(model, TERM_SWITCH) || model_count(model, TERM_SWITCH_IN) ||
	       model_count(model, TERM_OWN_SWITCH) || model_count(model, TERM_RUNSTATE);
}
