/* Reads the declarations of layout.h, and trusts nothing in them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <weft/tracer.h>

#include "formats/tracer/layout.h"

#define DECLARATION_HEADER_SIZE 5

/* The bytes left to read. After corrupt input, it gives only zeros and empty names. */
struct declaration_reader {
	const char *at, *end;
	bool is_corrupt;
};

struct declared_field {
	enum weft_tracer_type type;
	const char *name;
	uint32_t label_count;
	struct declaration_reader labels; /* For weft_declared_label(). */
};

/* Each returns false at the end, and when @from is corrupt. */
bool weft_declared_next(struct declaration_reader *from, enum declaration_kind *kind,
			struct declaration_reader *body);
bool weft_declared_field(struct declaration_reader *from, struct declared_field *field);
bool weft_declared_label(struct declaration_reader *from, struct weft_tracer_label *label);
bool weft_declared_code(struct declaration_reader *from, struct loaded_code *code,
			const char **path);
const char *weft_declared_name(struct declaration_reader *from);

/* A field's size in an event. For bytes, it is that of their length; for a string, 0. */
unsigned weft_type_size(enum weft_tracer_type type);

static inline bool type_is_known(unsigned type)
{
	return type >= WEFT_TRACER_U8 && type <= WEFT_TRACER_CODE;
}

static inline bool type_is_signed(enum weft_tracer_type type)
{
	return (type >= WEFT_TRACER_I8 && type <= WEFT_TRACER_I64) || type == WEFT_TRACER_ENUM;
}
