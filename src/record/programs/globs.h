/*
 * The globs of -e, split into the kernel's and the programs'.
 *
 * A program's events are known only once it emits one, so most mistakes show only at the end.
 */
#pragma once

#include "record/programs/classes.h"

struct event_globs {
	string_list kernel;
	string_list required; /* The programs', without those that have a ? or a ! in front. */
	const char *all;      /* For WEFT_EVENTS; NULL if -e leaves the programs' events alone. */
};

/* Splits @lists, which have commas. Fails if a glob is a misspelling of a kernel event. */
MUST_CHECK struct error *event_globs_split(struct event_globs *globs, const string_list *lists,
					   bool has_programs, struct arena *arena);
/* Fails, naming the first that fits no event that a program has declared. */
MUST_CHECK struct error *event_globs_check(const struct event_globs *globs,
					   const struct program_classes *classes);
/* Whether @list, as in WEFT_EVENTS, chooses any such event. */
bool event_globs_choose_any(const char *list, const struct program_classes *classes);
void event_globs_free(struct event_globs *globs);
