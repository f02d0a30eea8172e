/* The filter language, parsed. It knows nothing of any trace. */
#pragma once

#include "base/error.h"
#include "base/vector.h"

#include <stdbool.h>

/* One bit of marks_t for each. */
#define MAX_COMPARISONS 64
#define MAX_FILTER_NESTING 64

enum filter_key {
	KEY_FIELD,
	KEY_NAME,
	/* The rest are of the subject, not of the event. */
	KEY_CPU,
	KEY_PID,
	KEY_TID,
	KEY_VCPU,
	KEY_VM,
	KEY_COMM,
	KEY_MACHINE,
	KEY_SOURCE,
	KEY_COUNT,
};

extern const char *const key_names[KEY_COUNT];

enum relation {
	RELATION_PRESENT, /* A key by itself: it is there, and not zero or empty. */
	RELATION_EQUAL,
	RELATION_GLOB,
	RELATION_LESS,
	RELATION_AT_MOST,
	RELATION_GREATER,
	RELATION_AT_LEAST,
	RELATION_HAS_BITS,
};

struct literal {
	const char *text;
	bool is_integer, is_number;
	__int128 low, high; /* An integer, or a range of them. */
	double real;
};

/* It holds if the key has a value, and the relation holds with any literal (if negated, none). */
struct comparison {
	enum filter_key key;
	const char *field;
	enum relation relation;
	bool is_negated;
	VECTOR(struct literal) literals;
};

/* The expression in postfix order. Those below MAX_COMPARISONS push that comparison's result. */
enum expression_step {
	STEP_NOT = MAX_COMPARISONS,
	STEP_AND,
	STEP_OR,
};

/* A zeroed expression is empty. */
struct expression {
	VECTOR(struct comparison) comparisons;
	VECTOR(uint8_t) steps;
	struct arena arena;
};

/* Each of these narrows the expression with "and". */
MUST_CHECK struct error *expression_parse(struct expression *expression, const char *text);
/* Any of @lists' items, which commas separate: globs, or numbers and ranges such as 2-5. */
MUST_CHECK struct error *expression_add_list(struct expression *expression, enum filter_key key,
					     const string_list *lists);
void expression_free(struct expression *expression);

/*
 * Three-valued: the comparisons in @unknown may go either way, and the others hold if they are in
 * @holding. Returns whether the expression can be true.
 */
bool expression_may_hold(const struct expression *expression, uint64_t always, uint64_t unknown);
