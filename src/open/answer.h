/* What is done to every result before the command shows it, or the library hands it out. */
#pragma once

#include "query/loss_totals.h"
#include "table/result.h"

/* The members "lost" and "gaps", from the query's last pass. */
void answer_add_losses(const struct query *query, struct result *result);
/* As --sort says. */
MUST_CHECK struct error *answer_sort(struct result *result, const char *typed);
/* Checks what the filter met, adds the losses, and sorts as --sort says. @sort may be NULL. */
MUST_CHECK struct error *answer_finish(const struct query *query, const char *sort,
				       struct result *result);
