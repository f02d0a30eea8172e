/*
 * Keeps an output no more readable than its inputs. A recording may hold kernel addresses and the
 * text of queries, so only those who can read every input may read what is made from them.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/vector.h"

/* Who may read, besides the owner. Zeroed, it allows nobody else. */
struct permissions {
	enum {
		READABLE_BY_OWNER,
		READABLE_BY_GROUP,
		READABLE_BY_ALL,
	} level;
	gid_t group; /* For READABLE_BY_GROUP. */
};

/*
 * Who can read all of @paths: each file in a folder counts, and so do the folders above. A pipe, an
 * address, and whatever cannot be examined are private.
 */
struct permissions permissions_of_inputs(const string_list *paths);
/* Narrows them to those of the file or folder at @path, if there is one. */
void permissions_narrow(struct permissions *permissions, const char *path);

/* Takes from a file, or a folder and all in it, what @permissions do not allow. Adds nothing. */
MUST_CHECK struct error *permissions_apply(struct permissions permissions, const char *path);
