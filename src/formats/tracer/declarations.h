/* Reads the declarations of layout.h, and trusts nothing in them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <weft/tracer.h>

#include "formats/tracer/layout.h"

#define DECLARATION_HEADER_SIZE 5

/* What is left to read. Once something is amiss, it gives only zeros and empty names. */
struct declared {
	const char *at, *end;
	bool is_spoiled;
};

struct declared_field {
	enum weft_tracer_type type;
	const char *name;
	uint32_t label_count;
	struct declared labels; /* For weft_declared_label(). */
};

/* Each returns false at the end, and when @from is spoiled. */
bool weft_declared_next(struct declared *from, enum declaration_kind *kind, struct declared *body);
bool weft_declared_field(struct declared *from, struct declared_field *field);
bool weft_declared_label(struct declared *from, struct weft_tracer_label *label);
bool weft_declared_code(struct declared *from, struct loaded_code *code, const char **path);
const char *weft_declared_name(struct declared *from);

/* In an event. For bytes, that of their length; for a string, 0. */
unsigned weft_type_size(enum weft_tracer_type type);

static inline bool type_is_known(unsigned type)
{
	return type >= WEFT_TRACER_U8 && type <= WEFT_TRACER_CODE;
}

static inline bool type_is_signed(enum weft_tracer_type type)
{
	return (type >= WEFT_TRACER_I8 && type <= WEFT_TRACER_I64) || type == WEFT_TRACER_ENUM;
}
