/* The tables behind the vocabulary: the kinds of event, and each tracer's names for them. */
#pragma once

#include "model/vocabulary.h"

struct kind_definition {
	const char *name; /* In a map file, and as an alias in filters. */
	enum family family;
	uint32_t required; /* A bit for each operand. */
};

extern const struct kind_definition kind_definitions[KIND_COUNT];
extern const char *const operand_names[OPERAND_COUNT];

struct binding_rule {
	/*
	 * A glob. With a colon it is for "system:name", and otherwise for the name alone. What its
	 * star stands for is the binding's subject.
	 */
	const char *pattern;
	enum event_kind kind;
	const char *operands; /* "operand=field|other_field operand=field" */
	uint8_t flags;	      /* enum binding_flag */
	uint32_t required;    /* If set, the operands that it needs in place of the kind's. */
};

/* Ends with a NULL pattern. The first rule that fits a class, operands and all, applies. */
extern const struct binding_rule known_rules[];

typedef VECTOR(struct binding_rule) rule_list;

/* Reads a user's map file. The strings go in @arena. */
MUST_CHECK struct error *rules_load(const char *path, struct arena *arena, rule_list *rules);

/* OPERAND_COUNT if there is none. */
enum operand operand_by_name(const char *name);

/* Sets binding.named_operand, if the class has such a field. */
void supply_value_names(struct arena *arena, const struct source *source, struct binding *binding);

/* Sets how the source's switches, from @first_slot on, record the state of the leaving thread. */
void find_task_states(struct vocabulary *vocabulary, const struct source *source,
		      size_t first_slot);
