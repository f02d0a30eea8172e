#include "analysis/analyses.h"

const struct analysis_type *const analysis_types[] = {
	&exits_analysis,    &vcpus_analysis, &sched_analysis,
	&syscalls_analysis, &irqs_analysis,  &io_analysis,
	&spans_analysis,    &hist_analysis,  NULL,
};

const struct analysis_type *analysis_find(const char *name)
{
	const struct analysis_type *const *type = analysis_types;

	while (*type && strcmp((*type)->name, name) != 0)
		type++;
	return *type;
}
