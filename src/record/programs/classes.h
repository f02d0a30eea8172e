/* The events that programs declare to libweft-tracer, as classes of the recorded source. */
#pragma once

#include "event/source.h"
#include "formats/tracer/declarations.h"

struct own_class {
	const struct event_class *class;
	const uint8_t *types; /* An enum weft_tracer_type for each field. */
	uint32_t field_count, fixed_size;
	uint32_t first_numbers, their_size; /* The fields before the first that varies in size. */
};

struct own_classes {
	struct source *source;
	struct stream_class stream_class;
	struct string_map by_declaration;
	uint32_t count;
};

void own_classes_init(struct own_classes *classes, struct source *source);
void own_classes_free(struct own_classes *classes);
/* Programs that declare the same share a class. NULL if @body is spoiled, or past a limit. */
const struct own_class *own_classes_get(struct own_classes *classes, struct declared body);

/*
 * Adds to @out the payload of the event whose fields begin at @at. Returns their end; or NULL if
 * that is past @end.
 */
const char *own_class_unpack(const struct own_class *own, const char *at, const char *end,
			     struct buffer *out);
