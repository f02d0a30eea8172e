/* Counts of hypercalls, by VM and name. A zeroed count is empty. */
#pragma once

#include "table/result.h"

struct hypercalls {
	struct map counts;
	struct arena arena;
};

void hypercalls_add(struct hypercalls *hypercalls, struct thread *vcpu,
		    const struct binding *binding, const struct event *event);
/* Adds the table "hypercalls". */
struct table *hypercalls_report(const struct hypercalls *hypercalls, struct result *result);
void hypercalls_free(struct hypercalls *hypercalls);
