/* TSDL's attributes, and the types that consist of nothing else. */
#include "formats/ctf/metadata/tsdl_parser.h"

bool tsdl_parse_dotted_name(struct tsdl_parser *parser, char name[static TSDL_NAME_SIZE])
{
	struct tsdl_lexer *lexer = &parser->lexer;
	char *end = name;

	*name = '\0';
	do {
		if (lexer->token != TOKEN_NAME)
			return tsdl_unexpected(lexer, "a name");
		if (tsdl_length(lexer) + 2 > (size_t)(name + TSDL_NAME_SIZE - end))
			return tsdl_fail(lexer, "a name is longer than the limit of %d bytes",
					 TSDL_NAME_SIZE - 2);
		if (end != name)
			*end++ = '.';
		end = mempcpy(end, lexer->start, tsdl_length(lexer));
		*end = '\0';
		tsdl_advance(lexer);
	} while (tsdl_accept(lexer, '.'));
	return true;
}

__int128 tsdl_parse_number(struct tsdl_parser *parser)
{
	struct tsdl_lexer *lexer = &parser->lexer;
	bool negative = !tsdl_accept(lexer, '+') && tsdl_accept(lexer, '-');
	__int128 number = lexer->number;

	if (!tsdl_accept(lexer, TOKEN_NUMBER))
		tsdl_unexpected(lexer, "a number");
	return negative ? -number : number;
}

bool tsdl_parse_value(struct tsdl_parser *parser, struct tsdl_attribute *attribute)
{
	struct tsdl_lexer *lexer = &parser->lexer;
	char name[TSDL_NAME_SIZE];

	tsdl_expect(lexer, '=');
	attribute->kind = lexer->token;
	attribute->number = 0;
	parser->words.size = 0;
	if (lexer->token == TOKEN_STRING) {
		buffer_add(&parser->words, lexer->string.data, lexer->string.size);
		tsdl_advance(lexer);
	} else if (lexer->token == TOKEN_NAME) {
		tsdl_parse_dotted_name(parser, name);
		buffer_add_text(&parser->words, name);
	} else {
		attribute->kind = TOKEN_NUMBER;
		attribute->number = tsdl_parse_number(parser);
	}
	attribute->text = buffer_text(&parser->words);
	return lexer->token == ';' || tsdl_unexpected(lexer, "\";\"");
}

static void refuse(struct tsdl_parser *parser, const struct tsdl_attribute *attribute,
		   const char *wanted)
{
	tsdl_fail(&parser->lexer, "\"%s\" must be %s", attribute->name, wanted);
}

__int128 tsdl_signed(struct tsdl_parser *parser, const struct tsdl_attribute *attribute)
{
	if (attribute->kind != TOKEN_NUMBER)
		refuse(parser, attribute, "a number");
	return attribute->number;
}

uint64_t tsdl_unsigned(struct tsdl_parser *parser, const struct tsdl_attribute *attribute)
{
	if (tsdl_signed(parser, attribute) < 0)
		refuse(parser, attribute, "zero or more");
	return attribute->number;
}

const char *tsdl_text(struct tsdl_parser *parser, const struct tsdl_attribute *attribute)
{
	if (attribute->kind == TOKEN_NUMBER)
		refuse(parser, attribute, "a string or a name");
	return arena_strdup(&parser->metadata->names, attribute->text);
}

/* One of @words, which may be numbers, but are never in quotes. */
static unsigned choose(struct tsdl_parser *parser, const struct tsdl_attribute *attribute,
		       const struct tsdl_word *words, const char *wanted)
{
	if (attribute->kind == TOKEN_STRING) {
		refuse(parser, attribute, "without quotes");
		tsdl_downgrade_error(&parser->lexer, ';');
	}
	for (; words->text; words++) {
		bool is_number = *words->text <= '9';

		if (attribute->kind != TOKEN_NUMBER
			    ? !strcasecmp(attribute->text, words->text)
			    : is_number && attribute->number == strtol(words->text, NULL, 10))
			return words->value;
	}
	refuse(parser, attribute, wanted);
	return 0;
}

bool tsdl_boolean(struct tsdl_parser *parser, const struct tsdl_attribute *attribute)
{
	static const struct tsdl_word words[] = {
		{ "0", false }, { "1", true }, { "false", false }, { "true", true }, { NULL },
	};

	return choose(parser, attribute, words, "true or false");
}

enum ctf_order tsdl_order(struct tsdl_parser *parser, const struct tsdl_attribute *attribute)
{
	static const struct tsdl_word words[] = {
		{ "le", CTF_LITTLE_ENDIAN },
		{ "be", CTF_BIG_ENDIAN },
		{ "network", CTF_BIG_ENDIAN },
		{ "native", CTF_TRACE_ORDER },
		{ NULL },
	};

	return choose(parser, attribute, words, "le, be, network or native");
}

static enum field_display parse_base(struct tsdl_parser *parser,
				     const struct tsdl_attribute *attribute)
{
	static const struct tsdl_word words[] = {
		{ "10", DISPLAY_DECIMAL },    { "decimal", DISPLAY_DECIMAL },
		{ "dec", DISPLAY_DECIMAL },   { "d", DISPLAY_DECIMAL },
		{ "i", DISPLAY_DECIMAL },     { "u", DISPLAY_DECIMAL },
		{ "16", DISPLAY_HEX },	      { "hexadecimal", DISPLAY_HEX },
		{ "hex", DISPLAY_HEX },	      { "x", DISPLAY_HEX },
		{ "p", DISPLAY_HEX },	      { "8", DISPLAY_OCTAL },
		{ "octal", DISPLAY_OCTAL },   { "oct", DISPLAY_OCTAL },
		{ "o", DISPLAY_OCTAL },	      { "2", DISPLAY_BINARY },
		{ "binary", DISPLAY_BINARY }, { "bin", DISPLAY_BINARY },
		{ "b", DISPLAY_BINARY },      { NULL },
	};

	return choose(parser, attribute, words, "2, 8, 10 or 16, or a name for one of them");
}

static bool is_encoded(struct tsdl_parser *parser, const struct tsdl_attribute *attribute)
{
	static const struct tsdl_word words[] = {
		{ "none", false },
		{ "utf8", true },
		{ "ascii", true },
		{ NULL },
	};

	return choose(parser, attribute, words, "none, UTF8 or ASCII");
}

/* Returns NAME from "clock.NAME.value", or NULL. */
static const char *mapped_clock(struct tsdl_parser *parser, const struct tsdl_attribute *attribute)
{
	const char *first = strchr(attribute->text, '.'), *last = strrchr(attribute->text, '.');

	if (first == last || strncmp(attribute->text, "clock.", 6) != 0 ||
	    strcmp(last, ".value") != 0)
		return NULL;
	return arena_strndup(&parser->metadata->names, first + 1, last - first - 1);
}

uint32_t tsdl_alignment(struct tsdl_parser *parser, uint64_t bits)
{
	if (ctf_is_alignment(bits))
		return bits;
	tsdl_fail(&parser->lexer, "an alignment must be a power of two, up to %d bits",
		  CTF_MAX_ALIGNMENT);
	return 1;
}

/* The specification has readers ignore attributes that they do not know. */
static void apply_attribute(struct tsdl_parser *parser, const struct tsdl_attribute *it,
			    struct ctf_type *type)
{
	if (tsdl_is(it, "size") && type->kind == CTF_INTEGER)
		type->bits = min(tsdl_unsigned(parser, it), (uint64_t)INT32_MAX);
	else if ((tsdl_is(it, "exp_dig") || tsdl_is(it, "mant_dig")) && type->kind == CTF_FLOAT)
		type->bits = min(type->bits + (__int128)tsdl_unsigned(parser, it), INT32_MAX);
	else if (tsdl_is(it, "align"))
		type->alignment = tsdl_alignment(parser, tsdl_unsigned(parser, it));
	else if (tsdl_is(it, "byte_order"))
		type->order = tsdl_order(parser, it);
	else if (tsdl_is(it, "encoding"))
		type->unit = is_encoded(parser, it);
	else if (type->kind != CTF_INTEGER)
		return;
	else if (tsdl_is(it, "signed"))
		type->is_signed = tsdl_boolean(parser, it);
	else if (tsdl_is(it, "base"))
		type->display = parse_base(parser, it);
	else if (tsdl_is(it, "map"))
		type->clock = mapped_clock(parser, it);
}

struct ctf_type *tsdl_parse_scalar(struct tsdl_parser *parser, enum ctf_kind kind)
{
	struct tsdl_lexer *lexer = &parser->lexer;
	struct arena *arena = &parser->metadata->types;
	struct ctf_type *type = ctf_type_new(arena, kind);
	struct tsdl_attribute attribute;

	if (kind == CTF_STRING && lexer->token != '{')
		return type;
	type->alignment = 0;
	tsdl_expect(lexer, '{');
	while (lexer->token != '}') {
		if (!tsdl_parse_dotted_name(parser, attribute.name) ||
		    !tsdl_parse_value(parser, &attribute))
			return NULL;
		apply_attribute(parser, &attribute, type);
		tsdl_advance(lexer);
	}
	if (kind != CTF_STRING && !type->bits)
		return tsdl_fail(lexer, "a number needs a size of one bit or more");
	tsdl_advance(lexer);
	if (kind == CTF_STRING)
		return ctf_type_new(arena, kind);
	if (!type->alignment)
		type->alignment = type->bits % 8 ? 1 : 8;
	return ctf_fit_number(arena, type)
		       ?: tsdl_fail(lexer, "a number of over 64 bits must be whole bytes");
}
