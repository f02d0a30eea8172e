/*
 * Where a function of a program returns.
 *
 * The kernel's own return probe replaces the return address on the stack. That kills a program that
 * reads its stack, as exceptions, panics and Go's runtime do. So the return instructions are probed
 * instead, wherever they can all be found.
 */
#pragma once

#include "record/probes/program.h"

/* The register that has the result at each of them. */
#define RETURN_REGISTER "%ax"

/*
 * Adds a place for each return instruction of the function at @entry. If those are not all its ways
 * out, it adds none: then it fails, unless the kernel's return probe is safe in this program.
 */
MUST_CHECK struct error *returns_find(const struct probed_program *program,
				      const struct program_place *entry, place_list *places);
