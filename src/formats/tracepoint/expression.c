#include "formats/tracepoint/expression.h"

#include <ctype.h>

#include "formats/scan.h"

#define MAX_DEPTH 64

#define UNKNOWN ((struct expression_operand){ 0 })
#define CONSTANT(number) ((struct expression_operand){ .known = true, .value = (number) })

static char peek(struct format_scanner *scanner)
{
	while (*scanner->at == ' ' || *scanner->at == '\t' || *scanner->at == '\n')
		scanner->at++;
	return *scanner->at;
}

bool scan_token(struct format_scanner *scanner, const char *token)
{
	peek(scanner);
	return take_prefix(&scanner->at, token);
}

/* Returns the closing quote, or the end of the text. */
static const char *end_of_literal(const char *opening)
{
	const char *at = opening + 1;

	while (*at && *at != *opening)
		at += 1 + (at[0] == '\\' && at[1]);
	return at;
}

bool scan_string(struct format_scanner *scanner, struct buffer *out)
{
	if (peek(scanner) != '"')
		return false;
	while (peek(scanner) == '"') {
		const char *end = end_of_literal(scanner->at);

		buffer_add(out, scanner->at + 1, end - scanner->at - 1);
		scanner->at = end + !!*end;
	}
	return true;
}

void scan_until(struct format_scanner *scanner, const char *stops)
{
	const char *at = scanner->at;

	for (size_t depth = 0; *at; at += !!*at) {
		if (*at == '"' || *at == '\'') {
			at = end_of_literal(at);
		} else if (*at == '(' || *at == '{' || *at == '[') {
			depth++;
		} else if (*at == ')' || *at == '}' || *at == ']') {
			if (!depth--)
				break;
		} else if (!depth && strchr(stops, *at)) {
			break;
		}
	}
	scanner->at = at;
}

static struct text scan_word(struct format_scanner *scanner)
{
	peek(scanner);
	struct text word = text_between(scanner->at, after_name(scanner->at));

	scanner->at += word.length;
	return word;
}

struct expression_operand scan_field(struct format_scanner *scanner)
{
	struct text name = scan_word(scanner);

	for (uint32_t i = 0; i < scanner->field_count; i++) {
		struct field *field = &scanner->fields[i];

		if (text_equals(name, field->name))
			return (struct expression_operand){ .known = true,
							    .field = field,
							    .value = UINT64_MAX };
	}
	return UNKNOWN;
}

static void skip_brackets(struct format_scanner *scanner)
{
	scan_until(scanner, "");
	scanner->at += !!*scanner->at;
}

/* After "(". With no types to go by, a cast is words in brackets that an operand follows. */
static bool scan_cast(struct format_scanner *scanner)
{
	struct format_scanner ahead = *scanner;

	if (!isalpha((unsigned char)peek(&ahead)) && *ahead.at != '_')
		return false;
	while (scan_word(&ahead).length || scan_token(&ahead, "*"))
		;
	if (!scan_token(&ahead, ")") ||
	    !(isalnum((unsigned char)peek(&ahead)) || (*ahead.at && strchr("(_~", *ahead.at))))
		return false;
	*scanner = ahead;
	return true;
}

static struct expression_operand scan_unary(struct format_scanner *scanner);

static struct expression_operand scan_bracketed(struct format_scanner *scanner)
{
	if (scan_cast(scanner))
		return scan_unary(scanner);
	struct expression_operand operand = scan_expression(scanner);

	if (scan_token(scanner, ")"))
		return operand;
	skip_brackets(scanner);
	return UNKNOWN;
}

static struct expression_operand scan_primary(struct format_scanner *scanner)
{
	if (isdigit((unsigned char)peek(scanner)))
		return CONSTANT(strtoull(scan_word(scanner).data, NULL, 0));
	if (scan_token(scanner, "REC->") || scan_token(scanner, "(REC)->")) {
		struct expression_operand operand = scan_field(scanner);

		if (scan_token(scanner, "["))
			skip_brackets(scanner);
		return operand;
	}
	if (scan_token(scanner, "__get_str(") || scan_token(scanner, "__get_dynamic_array(")) {
		struct expression_operand operand = scan_field(scanner);

		skip_brackets(scanner);
		return operand;
	}
	if (scan_token(scanner, "("))
		return scan_bracketed(scanner);
	if (scan_word(scanner).length && scan_token(scanner, "("))
		skip_brackets(scanner);
	return UNKNOWN;
}

static struct expression_operand scan_unary(struct format_scanner *scanner)
{
	char sign = peek(scanner);
	struct expression_operand operand;

	if (scanner->depth == MAX_DEPTH)
		return UNKNOWN;
	scanner->depth++;
	if (sign == '-' || sign == '~') {
		scanner->at++;
		operand = scan_unary(scanner);
		operand.known &= !operand.field;
		operand.value = ~operand.value + (sign == '-');
	} else {
		operand = scan_primary(scanner);
	}
	scanner->depth--;
	return operand.known ? operand : UNKNOWN;
}

/* How tightly the operator at @at binds; 0 if it is none that we know. */
static unsigned precedence(const char *at)
{
	switch (*at) {
	case '|':
		return at[1] == '|' ? 0 : 1;
	case '^':
		return 2;
	case '&':
		return at[1] == '&' ? 0 : 3;
	case '=':
		return at[1] == '=' ? 4 : 0;
	case '<':
	case '>':
		return at[1] == *at ? 5 : 0;
	case '+':
	case '-':
		return 6;
	case '*':
		return 7;
	default:
		return 0;
	}
}

static uint64_t calculate(char sign, uint64_t left, uint64_t right)
{
	switch (sign) {
	case '|':
		return left | right;
	case '^':
		return left ^ right;
	case '&':
		return left & right;
	case '=':
		return left == right;
	case '<':
		return right < 64 ? left << right : 0;
	case '>':
		return right < 64 ? left >> right : 0;
	case '+':
		return left + right;
	case '-':
		return left - right;
	default:
		return left * right;
	}
}

static struct expression_operand combine(char sign, struct expression_operand left,
					 struct expression_operand right)
{
	if (!left.known || !right.known || left.compared || right.field)
		return UNKNOWN;
	if (!left.field || sign == '&')
		return (struct expression_operand){ .known = true,
						    .field = left.field,
						    .value = calculate(sign, left.value,
								       right.value) };
	if (sign == '=' && left.value == UINT64_MAX)
		return (struct expression_operand){
			.known = true, .field = left.field, .value = right.value, .compared = true
		};
	return UNKNOWN;
}

static struct expression_operand scan_binary(struct format_scanner *scanner, unsigned above)
{
	struct expression_operand left = scan_unary(scanner);

	for (;;) {
		char sign = peek(scanner);
		unsigned level = precedence(scanner->at);

		if (level <= above)
			return left;
		scanner->at += strchr("=<>", sign) ? 2 : 1;
		left = combine(sign, left, scan_binary(scanner, level));
	}
}

struct expression_operand scan_expression(struct format_scanner *scanner)
{
	return scan_binary(scanner, 0);
}
