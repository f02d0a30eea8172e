/* What the files that read partials share. */
#pragma once

#include <json.h>

#include "analysis/partial/partial.h"

/* No sum of counts may come near overflowing. */
#define MAX_PARTIAL_VALUES (INT64_MAX / 2)

struct partial_reader {
	struct partial *partial;
	const char *bad_member;	  /* The first of this line that is wrong; or NULL. */
	int64_t lines;		  /* Of this partial so far; 0 between two. */
	struct merged_list *list; /* The last that it began. */
	size_t list_columns;	  /* How many of its columns this partial has. */
};

/*
 * Each takes a member that may be absent, or for a NULL @key, @object itself. One that is of the
 * wrong type or out of range counts as absent, and sets reader.bad_member.
 */
json_object *get_member(struct partial_reader *reader, json_object *object, const char *key,
			json_type type);
const char *get_text(struct partial_reader *reader, json_object *object, const char *key);
bool get_flag(struct partial_reader *reader, json_object *object, const char *key);
int64_t get_integer(struct partial_reader *reader, json_object *object, const char *key,
		    int64_t absent);
/* Not negative; 0 if absent. */
int64_t get_count(struct partial_reader *reader, json_object *object, const char *key);
long double get_number(struct partial_reader *reader, json_object *object, const char *key);
const struct trace_label *get_trace(struct partial_reader *reader, json_object *object,
				    const char *key);

/* Returns @holds. */
static inline bool expect(struct partial_reader *reader, bool holds, const char *key)
{
	if (!holds && !reader->bad_member)
		reader->bad_member = key ?: "an array's element";
	return holds;
}

static inline size_t length_of(json_object *array_or_null)
{
	return array_or_null ? json_object_array_length(array_or_null) : 0;
}

void read_row(struct partial_reader *reader, json_object *line);
