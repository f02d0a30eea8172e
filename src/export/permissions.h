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
 * Returns who can read all of @paths, counting the files in a folder and the folders above. A pipe,
 * a network address, and anything that cannot be examined count as private.
 */
struct permissions permissions_of_inputs(const string_list *paths);
/* Narrows @permissions to those of the file or folder at @path, if it exists. */
void permissions_narrow(struct permissions *permissions, const char *path);

/* Removes the mode bits that @permissions do not allow from a file, or a folder and its files. */
MUST_CHECK struct error *permissions_apply(struct permissions permissions, const char *path);
