/*
 * Builds events that have no declared class: a log's rows, and the events of the library's user.
 *
 * Each combination of a name and fields gets a class. A field takes eight bytes, and the texts come
 * after the last field.
 */
#pragma once

#include "event/source.h"

#define MAX_COMPOSED_CLASSES 50000
#define MAX_COMPOSED_FIELDS 500000 /* In all classes. */
#define MAX_COMPOSED_NAME 1000	   /* An event's longer name is cut. */

enum composed_type {
	COMPOSED_TEXT,
	COMPOSED_UNSIGNED,
	COMPOSED_HEX,
	COMPOSED_SIGNED,
	COMPOSED_FLOAT,
	COMPOSED_BOOL,
};

/* Fields are compared as bytes, so there is no padding and names are compared by address. */
struct composed_field {
	const char *name; /* Lasts as long as the source, like the labels. */
	const struct labels *labels;
	uint32_t type; /* enum composed_type */
	uint32_t is_quiet;
};

union composed_value {
	uint64_t integer;
	double real;
	bool truth;
	const char *text;
};

/* Starts zeroed. */
struct composer {
	struct string_map classes, comms;
	size_t field_count;
	struct buffer shape; /* The key of the class: the fields, and then the event's name. */
	struct buffer payload, texts;
};

static inline void composer_begin(struct composer *composer)
{
	composer->shape.size = composer->payload.size = composer->texts.size = 0;
}

void composer_add(struct composer *composer, struct composed_field field,
		  union composed_value value);
/* Sets the event's class and bytes, valid until composer_begin(). False past the limits. */
MUST_CHECK bool composer_finish(struct composer *composer, struct source *source, const char *name,
				struct event *event);
/* Interns @text in @source. Returns NULL if @text is NULL, or if there are too many names. */
const char *composer_comm(struct composer *composer, struct source *source, const char *text);
void composer_free(struct composer *composer);
