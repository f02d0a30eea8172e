/* The field section of a tracepoint's format: where each field is, and of which C type. */
#pragma once

#include "formats/tracepoint/tracepoint.h"

/*
 * Fills @structure from the "field:" lines in @text, and returns its members, which are the
 * caller's to refine. NULL if the lines are corrupt.
 */
struct field *layout_parse(struct tracepoints *tracepoints, struct arena *arena, struct text text,
			   struct field *structure);

/* Turns a field with bytes of its own into an array of integers of @element_size bytes. */
void layout_make_array(struct arena *arena, struct field *field, enum field_kind kind,
		       uint32_t element_size, enum field_display display);
