/*
 * The globs of -e, parted into the kernel's and the programs'.
 *
 * What a program declares is known only once it emits, so most mistakes show at the end.
 */
#pragma once

#include "record/programs/classes.h"

struct own_globs {
	string_list kernel;
	string_list required; /* The programs', without those that have a ? or a ! in front. */
	const char *all;      /* For WEFT_EVENTS; NULL if -e leaves the programs' events alone. */
};

/* Sorts @lists, which have commas. Fails if a glob is plainly a slip for one of the kernel's. */
MUST_CHECK struct error *own_globs_sort(struct own_globs *globs, const string_list *lists,
					bool has_programs, struct arena *arena);
/* Fails, naming the first that fits no event that a program has declared. */
MUST_CHECK struct error *own_globs_check(const struct own_globs *globs,
					 const struct own_classes *classes);
/* Whether @list, as in WEFT_EVENTS, chooses any such event. */
bool own_globs_choose_any(const char *list, const struct own_classes *classes);
void own_globs_free(struct own_globs *globs);
