/* Which of the open spans are known to have no end yet, and which of those are overdue. */
#pragma once

#include "model/spans/rules.h"
#include "model/spans/stacks.h"

/* See span_matcher_visit_unfinished(). */
void visit_unfinished_spans(struct span_stacks *stacks, const struct span_rules *rules, int64_t now,
			    int64_t least, unfinished_visitor *visit, void *context);
