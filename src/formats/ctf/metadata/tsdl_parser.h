/* Shared by the TSDL parser's files. A function that returns NULL has set the lexer's error. */
#pragma once

#include "formats/ctf/metadata/tsdl_lexer.h"

/* The inside of a pair of braces. */
struct tsdl_scope {
	struct tsdl_scope *outer;
	struct string_map types;  /* "unsigned long", "struct packet_context". */
	struct string_map fields; /* From a member's spelling to its type. */
	ctf_member_list members;
	bool is_variant;
};

struct tsdl_parser {
	struct tsdl_lexer lexer;
	struct ctf_metadata *metadata;
	struct tsdl_scope *scope;
	unsigned depth;
	struct buffer words; /* For joining a type's name. */
};

#define TSDL_NAME_SIZE 256

/* "name = value;", in a block or in a type's braces. */
struct tsdl_attribute {
	char name[TSDL_NAME_SIZE];
	int kind; /* TOKEN_NUMBER, TOKEN_STRING or TOKEN_NAME. */
	__int128 number;
	const char *text; /* Of a string or a dotted name, until the next is parsed. */
};

struct tsdl_word {
	const char *text;
	unsigned value;
};

/* tsdl_values.c */
bool tsdl_parse_dotted_name(struct tsdl_parser *parser, char name[static TSDL_NAME_SIZE]);
__int128 tsdl_parse_number(struct tsdl_parser *parser);
/* Parses an attribute from the "=" up to the ";". */
bool tsdl_parse_value(struct tsdl_parser *parser, struct tsdl_attribute *attribute);
/* Each of these sets the lexer's error if the value has another type. */
uint64_t tsdl_unsigned(struct tsdl_parser *parser, const struct tsdl_attribute *attribute);
__int128 tsdl_signed(struct tsdl_parser *parser, const struct tsdl_attribute *attribute);
bool tsdl_boolean(struct tsdl_parser *parser, const struct tsdl_attribute *attribute);
const char *tsdl_text(struct tsdl_parser *parser, const struct tsdl_attribute *attribute);
enum ctf_order tsdl_order(struct tsdl_parser *parser, const struct tsdl_attribute *attribute);
/* The braces after "integer", "floating_point" or "string". */
struct ctf_type *tsdl_parse_scalar(struct tsdl_parser *parser, enum ctf_kind kind);
uint32_t tsdl_alignment(struct tsdl_parser *parser, uint64_t bits);

static inline bool tsdl_is(const struct tsdl_attribute *attribute, const char *name)
{
	return *attribute->name == *name && !strcmp(attribute->name, name);
}

/* tsdl_types.c */
void tsdl_enter(struct tsdl_parser *parser, struct tsdl_scope *scope);
void tsdl_leave(struct tsdl_parser *parser);
struct ctf_type *tsdl_parse_type(struct tsdl_parser *parser);
/* Parses a typedef or a typealias, if one comes next. */
bool tsdl_accept_definition(struct tsdl_parser *parser);
