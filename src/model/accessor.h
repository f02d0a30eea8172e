/* Fields by the names that users type: "next_comm", "vcpu.domain", a marker's "value". */
#pragma once

#include "base/suggest.h"
#include "model/vocabulary.h"

#define MAX_FIELD_PATH 6

struct accessor {
	uint8_t depth; /* 0 if the class has no such field. */
	bool in_packet, is_marker_value;
	const struct field *named; /* The same field with the kernel's names, or NULL. */
	const struct field *path[MAX_FIELD_PATH]; /* From the scope to the field. */
};

struct field_value {
	enum {
		VALUE_NONE,
		VALUE_INTEGER,
		VALUE_FLOAT,
		VALUE_TEXT,
		VALUE_COMPOUND,
	} kind;
	union {
		__int128 integer;
		double real;
		struct text text;
	};
	/* For field_describe(). NULL for a marker's value. */
	const struct field *field;
	struct view parent;
	const struct field *also_named; /* If the tracer and the kernel name it differently. */
};

/* Looks in the payload, then the contexts, then the packet's. "fields.NAME" is NAME. */
bool accessor_find(const struct vocabulary *vocabulary, const struct event_class *class,
		   const char *name, struct accessor *accessor);
struct field_value accessor_read(const struct accessor *accessor, const struct event *event);
/* A variant gives the value that it holds. */
struct field_value value_of_field(const struct field *field, struct view parent);

/* Offers the names of the class's fields. */
void suggest_fields(struct suggestion *suggestion, const struct event_class *class);
