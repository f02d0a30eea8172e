/* What the traces of a query lost, as its last run found. */
#pragma once

#include "query/run.h"

struct loss_totals {
	int64_t events;
	int64_t gaps; /* Of loss or of damage. */
};

/* Adds the losses of all the query's traces to @totals. */
void add_up_losses(const struct query *query, struct loss_totals *totals);
/* Adds warnings of lost and late events to the timeline's notes. */
void note_losses(const struct query *query);
