/* The common part of the analyses that count with an aggregator. */
#pragma once

#include "analysis/analysis.h"
#include "table/aggregator.h"

/* Such an analysis's structure is this, or begins with it. */
struct aggregated {
	struct analysis analysis;
	struct aggregator aggregator;
};

static inline struct aggregator *aggregator_of(struct analysis *analysis)
{
	return &((struct aggregated *)analysis)->aggregator;
}

static inline struct error *aggregated_begin(struct analysis *analysis)
{
	const struct analysis_options *options = analysis->options;

	*aggregator_of(analysis) = (struct aggregator){
		analysis->query,
		analysis->model,
		analysis->result,
		analysis->type->spec,
		{ options->interval, options->threshold, options->only_slow, options->hist,
		  options->slowest, options->on_slow, options->on_unfinished, options->context,
		  options->groups },
	};
	return aggregator_begin(aggregator_of(analysis), analysis->type->name, &options->by);
}

static inline void aggregated_release(struct analysis *analysis)
{
	aggregator_free(aggregator_of(analysis));
}
