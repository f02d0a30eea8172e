/* An event as it is read from text: a name, and values that each bring their own type. */
#pragma once

#include "base/buffer.h"
#include "formats/scan.h"

#define MAX_VALUES 64

enum value_type {
	VALUE_SIGNED,
	VALUE_UNSIGNED,
	VALUE_HEX,
	VALUE_TEXT,
	VALUE_MESSAGE, /* Text that ended with a newline, before it was printed. */
	VALUE_WORDS,   /* An array: the text is numbers in hex, with ", " or ":" between. */
	VALUE_NAMES,   /* An array: the text is lines, each with its newline. */
};

struct text_value {
	struct text name;
	enum value_type type;
	uint64_t integer;
	struct text text;
	const struct labels *labels; /* They last as long as the source. */
	bool quiet;
};

static inline bool value_is_number(const struct text_value *value)
{
	return value->type <= VALUE_HEX;
}

struct text_event {
	const char *prefix; /* Of the name; may be NULL. */
	struct text name;
	const char *system; /* NULL if it is not known. */
	uint32_t count;
	struct text_value values[MAX_VALUES];
};

static inline void event_start(struct text_event *event, const char *system, struct text name)
{
	event->prefix = NULL;
	event->name = name;
	event->system = system;
	event->count = 0;
}

/* The caller must ensure that there is room. */
static inline struct text_value *event_add(struct text_event *event, struct text_value value)
{
	event->values[event->count] = value;
	return &event->values[event->count++];
}

static inline void event_add_text(struct text_event *event, const char *name, struct text text)
{
	event_add(event, (struct text_value){ text_of(name), VALUE_TEXT, .text = text });
}

static inline void event_add_integer(struct text_event *event, const char *name,
				     enum value_type type, uint64_t integer)
{
	event_add(event, (struct text_value){ text_of(name), type, integer });
}

/* NULL if it has none of that name. */
struct text_value *event_value(struct text_event *event, struct text name);

/* Decimal with an optional sign, or hex after "0x"; with @base 16, hex in any case. */
bool take_number(const char **at, unsigned base, struct text_value *value);
/* Converts a text value to a number, if it cannot be anything else. */
void value_guess_type(struct text_value *value);
/* Attaches @labels to a number. Text that is one of the labels is converted to its number. */
bool value_apply_labels(struct text_value *value, const struct labels *labels);

/* Each value has a slot that holds its number, or the span of its data after the slots. */
#define VALUE_SLOT_SIZE 8

/* Adds the values' bytes to @out. */
void values_encode(const struct text_event *event, struct buffer *out);
/* The field that reads back a value at @offset. */
struct field value_field(const struct text_value *value, uint32_t offset, struct arena *arena);
