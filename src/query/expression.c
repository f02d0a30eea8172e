#include "query/expression.h"

#include <ctype.h>

#include "base/buffer.h"
#include "base/units.h"

const char *const key_names[KEY_COUNT] = {
	"", "name", "cpu", "pid", "tid", "vcpu", "vm", "comm", "machine", "source",
};

struct expression_parser {
	struct expression *expression;
	const char *text, *at;
	unsigned depth;
};

static struct error *refuse(const struct expression_parser *parser, const char *expected)
{
	if (!*parser->at)
		return error_usage("the filter ends where %s should follow", expected);
	return error_usage("the filter needs %s at column %td, before: %.24s", expected,
			   parser->at - parser->text + 1, parser->at);
}

static bool is_word_character(char character)
{
	return character && !isspace((unsigned char)character) &&
	       !strchr("()&|!=<>~\"'", character);
}

/* Steps over @token if it is next. A word must be whole, and may have any case. */
static bool take(struct expression_parser *parser, const char *token)
{
	size_t length = strlen(token);

	while (isspace((unsigned char)*parser->at))
		parser->at++;
	if (strncasecmp(parser->at, token, length) != 0 ||
	    (isalpha((unsigned char)*token) && is_word_character(parser->at[length])))
		return false;
	parser->at += length;
	return true;
}

static struct error *parse_quoted(struct expression_parser *parser, const char **word)
{
	AUTO_BUFFER text = { 0 };
	char quote = *parser->at++;

	for (; *parser->at != quote; parser->at++) {
		if (!*parser->at)
			return refuse(parser, "a closing quote");
		char character = *parser->at;

		/* Any other backslash is left for a glob. */
		if (character == '\\' && parser->at[1] && strchr("\"'\\nt", parser->at[1])) {
			character = *++parser->at;
			character = (char)(character == 'n'   ? '\n'
					   : character == 't' ? '\t'
							      : character);
		}
		buffer_add_char(&text, character);
	}
	parser->at++;
	*word = arena_strdup(&parser->expression->arena, buffer_text(&text));
	return NULL;
}

static struct error *parse_word(struct expression_parser *parser, const char *what,
				const char **word)
{
	take(parser, "");
	const char *start = parser->at;

	if (*start == '"' || *start == '\'')
		return parse_quoted(parser, word);
	while (is_word_character(*parser->at))
		parser->at++;
	if (parser->at == start)
		return refuse(parser, what);
	*word = arena_strndup(&parser->expression->arena, start, parser->at - start);
	return NULL;
}

static struct literal make_literal(const char *text)
{
	struct literal literal = { text };
	int64_t ns;
	char *end;

	literal.is_integer = parse_integer(text, &literal.low);
	if (!literal.is_integer && parse_duration(text, &ns)) {
		literal.is_integer = true;
		literal.low = ns;
	}
	literal.high = literal.low;
	literal.real = strtod(text, &end);
	literal.is_number = literal.is_integer || (!*end && strpbrk(text, "0123456789"));
	if (literal.is_integer)
		literal.real = (double)literal.low;
	return literal;
}

static struct error *add_comparison(struct expression *expression)
{
	if (expression->comparisons.count == MAX_COMPARISONS)
		return error_usage("a filter may have %d comparisons; for many values of one key, "
				   "use a list, as in --tid 1,5,20-30",
				   MAX_COMPARISONS);
	vector_push(&expression->steps, expression->comparisons.count);
	vector_add(&expression->comparisons);
	return NULL;
}

static void parse_relation(struct expression_parser *parser, struct comparison *comparison)
{
	static const struct {
		const char *token;
		enum relation relation;
		bool is_negated;
	} relations[] = {
		{ "==", RELATION_EQUAL },      { "!=", RELATION_EQUAL, true },
		{ "=~", RELATION_GLOB },       { "=", RELATION_EQUAL },
		{ "!~", RELATION_GLOB, true }, { "~", RELATION_GLOB },
		{ "<=", RELATION_AT_MOST },    { "<", RELATION_LESS },
		{ ">=", RELATION_AT_LEAST },   { ">", RELATION_GREATER },
		{ "&", RELATION_HAS_BITS },
	};

	take(parser, "");
	for (size_t i = 0; i < ARRAY_SIZE(relations) && strncmp(parser->at, "&&", 2) != 0; i++) {
		if (take(parser, relations[i].token)) {
			comparison->relation = relations[i].relation;
			comparison->is_negated = relations[i].is_negated;
			return;
		}
	}
}

static struct error *check_literal(const struct comparison *comparison,
				   const struct literal *literal)
{
	bool needs_number = comparison->relation >= RELATION_LESS ||
			    (comparison->key >= KEY_CPU && comparison->key <= KEY_VCPU);
	const char *key = comparison->key ? key_names[comparison->key] : comparison->field;

	if (comparison->relation >= RELATION_LESS &&
	    (comparison->key == KEY_NAME || comparison->key >= KEY_COMM))
		return error_usage("%s is text: compare it with ==, != or ~", key);
	if (needs_number && comparison->relation != RELATION_GLOB &&
	    !(comparison->relation == RELATION_HAS_BITS ? literal->is_integer : literal->is_number))
		return error_usage("%s is compared with \"%s\", which is not a number", key,
				   literal->text);
	return NULL;
}

static struct error *parse_comparison(struct expression_parser *parser)
{
	TRY(add_comparison(parser->expression));
	struct comparison *comparison = vector_last(&parser->expression->comparisons);
	const char *word = "";
	TRY(parse_word(parser, "a field's name", &comparison->field));
	for (enum filter_key key = KEY_NAME; key < KEY_COUNT; key++)
		if (!strcmp(comparison->field, key_names[key]))
			comparison->key = key;
	parse_relation(parser, comparison);
	if (comparison->relation == RELATION_PRESENT)
		return comparison->key == KEY_NAME ? refuse(parser, "== or ~") : NULL;
	TRY(parse_word(parser, "a value", &word));
	vector_push(&comparison->literals, make_literal(word));

	/* An interval has two events, and "name != X" must hold for both of them. */
	if (comparison->key == KEY_NAME && comparison->is_negated) {
		comparison->is_negated = false;
		vector_push(&parser->expression->steps, STEP_NOT);
	}
	return check_literal(comparison, comparison->literals.items);
}

static struct error *parse_or(struct expression_parser *parser);

static struct error *parse_unary(struct expression_parser *parser)
{
	bool is_negated = false;

	while (take(parser, "!") || take(parser, "not"))
		is_negated = !is_negated;
	if (take(parser, "(")) {
		if (++parser->depth > MAX_FILTER_NESTING)
			return error_usage("the filter nests deeper than %d", MAX_FILTER_NESTING);
		TRY(parse_or(parser));
		if (!take(parser, ")"))
			return refuse(parser, "&&, || or )");
		parser->depth--;
	} else {
		TRY(parse_comparison(parser));
	}
	if (is_negated)
		vector_push(&parser->expression->steps, STEP_NOT);
	return NULL;
}

static struct error *parse_and(struct expression_parser *parser)
{
	TRY(parse_unary(parser));
	while (take(parser, "&&") || take(parser, "and")) {
		TRY(parse_unary(parser));
		vector_push(&parser->expression->steps, STEP_AND);
	}
	return NULL;
}

static struct error *parse_or(struct expression_parser *parser)
{
	TRY(parse_and(parser));
	while (take(parser, "||") || take(parser, "or")) {
		TRY(parse_and(parser));
		vector_push(&parser->expression->steps, STEP_OR);
	}
	return NULL;
}

struct error *expression_parse(struct expression *expression, const char *text)
{
	struct expression_parser parser = { expression, text, text };
	bool narrows = expression->steps.count;

	TRY(parse_or(&parser));
	take(&parser, "");
	if (*parser.at)
		return refuse(&parser, "&&, || or a comparison such as ==");
	if (narrows)
		vector_push(&expression->steps, STEP_AND);
	return NULL;
}

static struct error *add_item(struct comparison *comparison, char *item)
{
	struct literal literal = make_literal(item);
	char *dash = strchr(item, '-');

	if (comparison->key >= KEY_CPU && comparison->key <= KEY_VM && dash) {
		AUTO_FREE char *low = xstrdup(item);

		low[dash - item] = '\0';
		literal.is_integer = parse_integer(low, &literal.low) &&
				     parse_integer(dash + 1, &literal.high) &&
				     literal.low <= literal.high;
	}
	if (comparison->relation == RELATION_EQUAL && !literal.is_integer)
		return error_usage("--%s takes numbers and ranges, as in 1,4-6, and not \"%s\"",
				   key_names[comparison->key], item);
	vector_push(&comparison->literals, literal);
	return NULL;
}

struct error *expression_add_list(struct expression *expression, enum filter_key key,
				  const string_list *lists)
{
	bool narrows = expression->steps.count;
	if (!lists->count)
		return NULL;
	TRY(add_comparison(expression));
	struct comparison *comparison = vector_last(&expression->comparisons);
	comparison->key = key;
	comparison->relation = key >= KEY_CPU && key <= KEY_VCPU ? RELATION_EQUAL : RELATION_GLOB;
	vector_for_each(list, lists) {
		for (char *rest = arena_strdup(&expression->arena, *list); rest;) {
			char *item = strsep(&rest, ",");

			TRY(add_item(comparison, item + strspn(item, " ")));
		}
	}
	if (narrows)
		vector_push(&expression->steps, STEP_AND);
	return NULL;
}

void expression_free(struct expression *expression)
{
	vector_for_each(comparison, &expression->comparisons)
		vector_free(&comparison->literals);
	vector_free(&expression->comparisons);
	vector_free(&expression->steps);
	arena_free(&expression->arena);
}

bool expression_may_hold(const struct expression *expression, uint64_t always, uint64_t unknown)
{
	/* Two stacks of bits, with their tops in bit 0. */
	uint64_t may_hold = 0, may_fail = 0;

	for (size_t i = 0; i < expression->steps.count; i++) {
		unsigned step = expression->steps.items[i];
		uint64_t holds = may_hold & 1, fails = may_fail & 1;

		if (step < MAX_COMPARISONS) {
			may_hold = may_hold << 1 | ((always | unknown) >> step & 1);
			may_fail = may_fail << 1 | ((~always | unknown) >> step & 1);
		} else if (step == STEP_NOT) {
			may_hold ^= holds ^ fails;
			may_fail ^= holds ^ fails;
		} else if (step == STEP_AND) {
			may_hold = may_hold >> 1 & (~1ULL | holds);
			may_fail = may_fail >> 1 | fails;
		} else {
			may_hold = may_hold >> 1 | holds;
			may_fail = may_fail >> 1 & (~1ULL | fails);
		}
	}
	return !expression->steps.count || may_hold & 1;
}
