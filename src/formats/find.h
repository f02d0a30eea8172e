/* Finding the traces in a tree of folders. fleet/ follows the same rules, through Spark. */
#pragma once

#include <stdbool.h>

#include "base/vector.h"

/*
 * Adds every file under @paths, and every folder that is one trace, sorted and each once. What
 * cannot be listed is added too, so that opening it tells why.
 */
void find_traces(const string_list *paths, struct arena *arena, string_list *found);

/* Whether it is a plain file that is no trace, and whose name does not suggest a spoiled one. */
bool is_stray_file(const char *path);
