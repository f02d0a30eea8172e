/* The events that programs declare to libweft-tracer, as classes of the recorded source. */
#pragma once

#include "event/source.h"
#include "formats/tracer/declarations.h"

struct program_class {
	const struct event_class *class;
	const uint8_t *types; /* An enum weft_tracer_type for each field. */
	uint32_t field_count, fixed_size;
	uint32_t leading_count, leading_size; /* The fields before the first that varies in size. */
};

struct program_classes {
	struct source *source;
	struct stream_class stream_class;
	struct string_map by_declaration;
	uint32_t count;
};

void program_classes_init(struct program_classes *classes, struct source *source);
void program_classes_free(struct program_classes *classes);
/* Identical declarations share a class. NULL if @body is corrupt, or past a limit. */
const struct program_class *program_classes_get(struct program_classes *classes,
						struct declaration_reader body);

/*
 * Adds to @out the payload of the event whose fields begin at @at. Returns their end; or NULL if
 * that is past @end.
 */
const char *program_class_unpack(const struct program_class *own, const char *at, const char *end,
				 struct buffer *out);
