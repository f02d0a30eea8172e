#include "model/spans/functions.h"

#include "model/spans/function_names.h"

/* The kernel times a call itself, and leaves out its own cost of writing the two events. */
struct own_timing {
	const struct field *called, *returned, *duration;
};

struct functions {
	struct span_rules *rules;
	struct span_stacks *stacks;
	bool takes_all;
	struct function_names *names;
	struct own_timing *timings; /* By slot. */
};

struct functions *functions_create(struct span_rules *rules, struct span_stacks *stacks,
				   bool takes_all)
{
	struct functions *functions = xmalloc(sizeof(*functions));

	*functions = (struct functions){
		rules, stacks, takes_all,
		function_names_create(rules->model, stacks->request->symbol_paths),
		xcalloc(timeline_slot_room(rules->timeline), sizeof(*functions->timings))
	};
	model_follow(rules->model, FAMILY_BIT(FAMILY_FUNCTIONS));
	return functions;
}

bool functions_add_classes(struct functions *functions, size_t slot)
{
	const struct binding *binding = &functions->rules->vocabulary->bindings[slot];

	if (binding->kind == KIND_FUNCTION_EXIT)
		functions->timings[slot] =
			(struct own_timing){ field_integer_member(binding->payload, "calltime"),
					     field_integer_member(binding->payload, "rettime"),
					     field_integer_member(binding->payload,
								  "duration_ns") };
	return function_names_add_classes(functions->names, slot);
}

void functions_destroy(struct functions *functions)
{
	if (!functions)
		return;
	function_names_destroy(functions->names);
	free(functions->timings);
	free(functions);
}

/* Negative if the event does not say. */
static int64_t own_duration(const struct own_timing *timing, struct view payload)
{
	if (timing->called && timing->returned)
		return (int64_t)(field_integer(timing->returned, payload) -
				 field_integer(timing->called, payload));
	return timing->duration ? (int64_t)field_integer(timing->duration, payload) : -1;
}

static void leave(struct functions *functions, struct span_stack *stack, const struct moment *now,
		  const struct binding *binding, struct thread *thread)
{
	uint64_t address = operand_or(binding, now->event, OPERAND_NUMBER, 0);
	uint32_t depth = stack ? stack->depth : 0;

	/* longjmp() and exceptions leave functions with no event. */
	while (depth && binding->operands[OPERAND_NUMBER] && stack->spans[depth - 1].id != address)
		depth--;
	if (!depth) {
		functions->stacks->counts.never_begun += functions->takes_all;
		return;
	}
	const struct open_span *call = &stack->spans[depth - 1];
	int64_t duration = own_duration(&functions->timings[now->event->class->slot],
					binding_payload(binding, now->event));
	struct matched_span span = {
		.kind = SPAN_FUNCTION,
		.range.end = duration < 0 ? now->time : add_saturating(call->begin, duration),
		.last_thread = thread,
	};

	span_stacks_end(functions->stacks, stack, depth - 1, now, &span);
}

void functions_feed(struct functions *functions, const struct moment *now,
		    const struct binding *binding, struct thread *thread)
{
	if (binding->family != FAMILY_FUNCTIONS) {
		if (binding->flags & BINDING_USERSPACE)
			function_names_feed(functions->names, now, binding);
		return;
	}
	enum span_layer layer =
		binding->flags & BINDING_USERSPACE ? LAYER_USER_FUNCTIONS : LAYER_KERNEL_FUNCTIONS;
	uint64_t key = span_stacks_key(functions->stacks, layer, now, binding, thread);

	if (span_stacks_is_repeat(functions->stacks, layer, now, thread))
		return;
	if (binding->kind == KIND_FUNCTION_EXIT) {
		leave(functions, map_get(&functions->stacks->by_key, key), now, binding, thread);
		return;
	}
	const char *name = function_names_find(functions->names, now, binding);
	struct open_span *call =
		span_stacks_push(functions->stacks, key, name, now, binding, thread);

	call->id = operand_or(binding, now->event, OPERAND_NUMBER, 0);
	call->is_unasked = !functions->takes_all && !span_rules_name_call(functions->rules, name);
}
