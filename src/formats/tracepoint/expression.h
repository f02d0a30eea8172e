/*
 * The C expressions in a tracepoint's print format, as the preprocessor left them.
 *
 * We need no more of them than constants, and "this field, under this mask". Anything else is
 * stepped over and comes out as unknown.
 */
#pragma once

#include "event/field.h"

struct format_scanner {
	const char *at; /* In text that ends with a zero byte. */
	unsigned depth;
	struct field *fields; /* What REC points to. */
	uint32_t field_count;
};

struct expression_operand {
	bool known;
	struct field *field; /* NULL for a constant. */
	uint64_t value;	     /* The constant, or the mask over the field. */
	bool compared;	     /* It is "field == value" instead. */
};

/* Steps over white space, and then over @token if that is next. */
bool scan_token(struct format_scanner *scanner, const char *token);
/* Adds adjacent string literals to @out, still escaped. False if none is next. */
bool scan_string(struct format_scanner *scanner, struct buffer *out);
/* Scans the name of a field. */
struct expression_operand scan_field(struct format_scanner *scanner);
/* Stops before "?", and before anything that it does not understand. */
struct expression_operand scan_expression(struct format_scanner *scanner);
/* Goes to the next of @stops that is outside brackets and quotes, or to a closing bracket. */
void scan_until(struct format_scanner *scanner, const char *stops);
