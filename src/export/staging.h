/*
 * An output file or folder is written under a temporary name, and renamed when it is complete. So a
 * failure never leaves a partial output under the name that the user asked for.
 */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "base/vector.h"

struct staging {
	char *output;
	char *scratch; /* OUTPUT.partial-XXXXXX */
	char *path;    /* The file or folder that is being written, inside @scratch. */
	bool is_file, replaces;
};

/*
 * Checks that a folder can be written at @output, without writing anything. It fails if @output
 * exists and is not an empty folder. @force allows a folder of CTF traces that are not @inputs.
 */
MUST_CHECK struct error *staging_check(struct staging *staging, const char *output, bool force,
				       const string_list *inputs);
/*
 * The same for an output that is one file. @force replaces only a file that is empty or begins with
 * @signature. @kind names such a file in messages, as in "an SQLite database".
 */
MUST_CHECK struct error *staging_check_file(struct staging *staging, const char *output, bool force,
					    const char *signature, const char *kind);
/* Creates staging.path, empty. */
MUST_CHECK struct error *staging_begin(struct staging *staging);
MUST_CHECK struct error *staging_commit(struct staging *staging);
/* Removes what was not committed, and what was replaced. Call it after any failure too. */
void staging_end(struct staging *staging);
/* Removes as much of a folder as it can. It follows no links. */
void remove_tree(const char *path);
