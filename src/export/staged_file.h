/* An output file is written in a private folder beside its place, and moved there when whole. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

struct staged_file {
	const char *output;
	bool force;
	char *folder;  /* OUTPUT.partial-XXXXXX */
	char *scratch; /* What is being written, inside that folder. */
};

/*
 * Fails if the output exists; unless force is set, and it is a file that is empty or begins with
 * @signature. @kind is "an SQLite database". It writes nothing yet.
 */
MUST_CHECK struct error *staged_file_check(const struct staged_file *file, const char *signature,
					   const char *kind);
/* Creates the scratch file, empty. */
MUST_CHECK struct error *staged_file_begin(struct staged_file *file);
MUST_CHECK struct error *staged_file_commit(struct staged_file *file);
/* Removes what was not committed. */
void staged_file_end(struct staged_file *file);
