/* The tables behind the vocabulary: the terms, and each tracer's words for them. */
#pragma once

#include "model/vocabulary.h"

struct term_definition {
	const char *name; /* In a map file, and as an alias in filters. */
	enum family family;
	uint32_t required; /* A bit for each operand. */
};

extern const struct term_definition term_definitions[TERM_COUNT];
extern const char *const operand_names[OPERAND_COUNT];

struct phrase {
	/*
	 * A glob. With a colon it is for "system:name", and otherwise for the name alone. What its
	 * star stands for is the meaning's subject.
	 */
	const char *pattern;
	enum term term;
	const char *operands; /* "operand=field|other_field operand=field" */
	uint8_t flags;	      /* enum meaning_flag */
	uint32_t required;    /* If set, the operands that it needs in place of the term's. */
};

/* Ends with a NULL pattern. The first phrase that fits a class, operands and all, applies. */
extern const struct phrase known_phrases[];

typedef VECTOR(struct phrase) phrase_list;

/* Reads a user's map file. The strings go in @arena. */
MUST_CHECK struct error *phrases_load(const char *path, struct arena *arena, phrase_list *phrases);

/* OPERAND_COUNT if there is none. */
enum operand operand_by_name(const char *name);

/* Sets meaning.named_operand, if the class has such a field. */
void supply_value_names(struct arena *arena, const struct source *source, struct meaning *meaning);

/* Sets how the source's switches, from @first_slot on, record the state of the leaving thread. */
void find_task_states(struct vocabulary *vocabulary, const struct source *source,
		      size_t first_slot);
