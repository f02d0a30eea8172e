/* Values at a probe, in the kernel's language for fetching them: "%di:s32", "-20(%bp):u64". */
#pragma once

#include "record/probes/program.h"

/* Each adds to @out. */

/* An integer argument by its number from 1, with no type. */
MUST_CHECK struct error *fetch_argument(unsigned number, struct buffer *out);
/* A parameter or a local variable, through the program's debug information. */
MUST_CHECK struct error *fetch_variable(const struct probed_program *program,
					const struct program_place *place, const char *name,
					struct buffer *out);
/* An operand of a USDT marker, as the assembler got it: "-4@%edi", "8@-16(%rbp)". */
MUST_CHECK struct error *fetch_operand(const char *operand, struct buffer *out);

/* The type of what the function returns: "s64" if that is not known, and NULL if no integer. */
const char *fetch_return_type(const struct probed_program *program,
			      const struct program_place *place);
