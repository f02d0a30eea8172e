/*
 * An output folder is built under a temporary name beside its place, and renamed when it is whole.
 * So whatever goes wrong, nothing has the name that was asked for but a complete trace.
 */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "base/vector.h"

struct staging {
	char *output;
	char *scratch; /* OUTPUT.partial-XXXXXX */
	char *folder;  /* What is being built, inside the scratch folder. */
	bool replaces;
};

/*
 * Fails if @output exists and is not an empty folder; unless @force is set, and it holds only CTF
 * traces, none of which is among @inputs. It writes nothing yet.
 */
MUST_CHECK struct error *staging_check(struct staging *staging, const char *output, bool force,
				       const string_list *inputs);
MUST_CHECK struct error *staging_begin(struct staging *staging);
MUST_CHECK struct error *staging_commit(struct staging *staging);
/* Removes what was not committed, and what was replaced. Call it after any failure too. */
void staging_end(struct staging *staging);
