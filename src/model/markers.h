/* The events that markers make: "request_begin 5" is also the event request_begin. */
#pragma once

#include "model/vocabulary.h"

/* A trace may have this many different words. Later ones can still be named, but are not listed. */
#define MAX_MARKER_WORDS 4096

/*
 * Lists the words of the timeline's markers, in @arena. This reads every source that declares
 * markers, until a word fits @glob, if that is not NULL. Returns whether one did.
 */
bool list_marker_words(const struct vocabulary *vocabulary, const char *glob, struct arena *arena,
		       string_list *words);

/* False unless the event is a marker that reads "word N". */
static inline bool event_marker(const struct binding *binding, const struct event *event,
				struct text *word, int64_t *value)
{
	return binding->kind == KIND_MARKER &&
	       marker_parse(operand_text(binding, event, OPERAND_TEXT), word, value);
}
