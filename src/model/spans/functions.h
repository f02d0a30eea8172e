/* Calls of functions, from function_graph and from LTTng's entry and exit events. */
#pragma once

#include "model/spans/rules.h"
#include "model/spans/stacks.h"

struct functions;

/* Reports the calls that @rules name, or all if @takes_all is set. */
struct functions *functions_create(struct span_rules *rules, struct span_stacks *stacks,
				   bool takes_all);
/* For each class. Returns whether it needs that one, beyond what the model does. */
bool functions_add_classes(struct functions *functions, size_t slot);
void functions_destroy(struct functions *functions);
void functions_feed(struct functions *functions, const struct moment *now,
		    const struct binding *binding, struct thread *thread);
