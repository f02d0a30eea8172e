/* What was recorded: sources, clocks, counts of each event, and loss. */
#pragma once

#include "query/event_counts.h"
#include "table/result.h"

/* Adds the table "sources", which text does not show, and the totals. */
void info_add_sources(const struct query *query, const struct event_counts *counted,
		      struct result *result);
