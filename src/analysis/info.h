/* What was recorded: sources, clocks, counts of each event, and loss. */
#pragma once

#include "analysis/result.h"
#include "filter/pass.h"

void info_run(struct query *query, struct result *result);
