/* Finding the traces in a tree of folders. fleet/ follows the same rules, through Spark. */
#pragma once

#include <stdbool.h>

#include "base/vector.h"

/*
 * Adds each file under @paths, and each folder that is one trace, sorted and without repeats. A
 * path that cannot be listed is added too, so that opening it reports the error.
 */
void find_traces(const string_list *paths, struct arena *arena, string_list *found);

/* Whether @path is a regular file that is not a trace, and is not named like a damaged one. */
bool is_stray_file(const char *path);
