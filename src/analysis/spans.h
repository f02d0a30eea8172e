/* What the analyses of spans share. */
#pragma once

#include "analysis/analysis.h"

/* After the run. Fails unless some span was whole, and otherwise says what was left unpaired. */
MUST_CHECK struct error *spans_check(struct analysis *analysis, struct span_matcher *matcher);
