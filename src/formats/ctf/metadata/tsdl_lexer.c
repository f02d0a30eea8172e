#include "formats/ctf/metadata/tsdl_lexer.h"

#include <errno.h>

#include "formats/scan.h"

void *tsdl_fail(struct tsdl_lexer *lexer, const char *format, ...)
{
	AUTO_BUFFER message = { 0 };
	unsigned line = 1;

	lexer->token = TOKEN_END;
	if (lexer->error)
		return NULL;
	for (const char *at = lexer->text; at < lexer->start; at++)
		line += *at == '\n';
	buffer_printf_varargs(&message, format);
	lexer->error = error_at(lexer->metadata->path, tsdl_offset(lexer), "line %u: %s", line,
				buffer_text(&message));
	return NULL;
}

void tsdl_downgrade_error(struct tsdl_lexer *lexer, int token)
{
	if (token == TOKEN_END || ctf_has_too_many_faults(lexer->metadata))
		return;
	vector_push(&lexer->metadata->faults, lexer->error);
	lexer->error = NULL;
	lexer->token = token;
}

void *tsdl_unexpected(struct tsdl_lexer *lexer, const char *what)
{
	if (lexer->token == TOKEN_END)
		return tsdl_fail(lexer, "expected %s, but the metadata ends", what);
	if (lexer->token == TOKEN_STRING)
		return tsdl_fail(lexer, "expected %s, not a string", what);
	return tsdl_fail(lexer, "expected %s, not \"%.*s\"", what,
			 (int)min(tsdl_length(lexer), (size_t)40), lexer->start);
}

/* Returns the start of the next token, or of a comment that does not end. */
static const char *skip_blanks(const char *at)
{
	for (;;) {
		while (*at == ' ' || (*at >= '\t' && *at <= '\r'))
			at++;
		const char *end = at[0] == '/' && at[1] == '*' ? strstr(at + 2, "*/") : NULL;

		if (end)
			at = end + 2;
		else if (at[0] == '/' && at[1] == '/')
			at += strcspn(at, "\n");
		else
			return at;
	}
}

static void scan_number(struct tsdl_lexer *lexer)
{
	char *end;

	errno = 0;
	lexer->number = strtoull(lexer->start, &end, 0);
	lexer->next = end + strspn(end, "uUlL");
	lexer->token = TOKEN_NUMBER;
	if (errno)
		tsdl_fail(lexer, "a number does not fit in 64 bits");
	else if (is_name_part(*lexer->next))
		tsdl_fail(lexer, "a number is malformed");
}

/* Up to three digits in @base, while they fit a byte. Returns -1 if there are none. */
static int scan_code(struct tsdl_lexer *lexer, int base)
{
	int value = -1;

	for (int i = 0; i < 3; i++) {
		char character = *lexer->next;
		int digit = is_digit(character) ? character - '0' : (character | 0x20) - 'a' + 10;
		int longer = max(value, 0) * base + digit;

		if (!is_name_part(character) || digit >= base || longer > UINT8_MAX)
			break;
		value = longer;
		lexer->next++;
	}
	return value;
}

/* Scans the escape after a backslash. Returns its character, or -1. */
static int scan_escape(struct tsdl_lexer *lexer)
{
	static const char letters[] = "abfnrtv\\'\"?", characters[] = "\a\b\f\n\r\t\v\\'\"?";
	const char *letter = memchr(letters, *lexer->next, sizeof(letters) - 1);

	if (!letter && *lexer->next != 'x' && *lexer->next != 'X')
		return scan_code(lexer, 8);
	lexer->next++;
	return letter ? characters[letter - letters] : scan_code(lexer, 16);
}

static void scan_string(struct tsdl_lexer *lexer)
{
	char quote = *lexer->next++;

	lexer->token = TOKEN_STRING;
	lexer->string.size = 0;
	while (*lexer->next != quote) {
		if (!*lexer->next || *lexer->next == '\n') {
			tsdl_fail(lexer, "a string does not end");
			return;
		}
		int character = (uint8_t)*lexer->next++;

		if (character == '\\')
			character = scan_escape(lexer);
		if (character < 0) {
			tsdl_fail(lexer, "a string has an unknown escape");
			return;
		}
		buffer_add_char(&lexer->string, (char)character);
	}
	lexer->next++;
}

static void set_token(struct tsdl_lexer *lexer, int token, size_t length)
{
	lexer->token = token;
	lexer->next += length;
}

void tsdl_advance(struct tsdl_lexer *lexer)
{
	if (lexer->error)
		return;
	const char *at = skip_blanks(lexer->next);

	lexer->start = lexer->next = at;
	if (at == lexer->end) {
		lexer->token = TOKEN_END;
	} else if (is_digit(*at)) {
		scan_number(lexer);
	} else if (is_name_part(*at)) {
		while (is_name_part(*at))
			at++;
		set_token(lexer, TOKEN_NAME, at - lexer->start);
	} else if (*at == '"' || *at == '\'') {
		scan_string(lexer);
	} else if (at[0] == ':' && at[1] == '=') {
		set_token(lexer, TOKEN_TYPE_ASSIGN, 2);
	} else if (at[0] == '.' && at[1] == '.' && at[2] == '.') {
		set_token(lexer, TOKEN_ELLIPSIS, 3);
	} else if (*at && strchr(";={}[]()<>,.:+-*", *at)) {
		set_token(lexer, *at, 1);
	} else if (at[0] == '/' && at[1] == '*') {
		tsdl_fail(lexer, "a comment does not end");
	} else {
		tsdl_fail(lexer, "the byte 0x%02x has no place in CTF metadata", (uint8_t)*at);
	}
}

bool tsdl_accept(struct tsdl_lexer *lexer, int token)
{
	if (lexer->token != token)
		return false;
	tsdl_advance(lexer);
	return true;
}

bool tsdl_expect(struct tsdl_lexer *lexer, char token)
{
	return tsdl_accept(lexer, token) ||
	       tsdl_unexpected(lexer, (const char[]){ '"', token, '"', '\0' });
}

bool tsdl_at_word(const struct tsdl_lexer *lexer, const char *word)
{
	return lexer->token == TOKEN_NAME && *lexer->start == *word &&
	       !strncmp(lexer->start, word, tsdl_length(lexer)) && !word[tsdl_length(lexer)];
}

bool tsdl_accept_word(struct tsdl_lexer *lexer, const char *word)
{
	return tsdl_at_word(lexer, word) && tsdl_accept(lexer, TOKEN_NAME);
}

static bool at_any(const struct tsdl_lexer *lexer, const char *const *words)
{
	while (*words && !tsdl_at_word(lexer, *words))
		words++;
	return *words;
}

bool tsdl_at_keyword(const struct tsdl_lexer *lexer)
{
	static const char *const words[] = {
		"align",	  "callsite", "clock",	 "enum",   "env",    "event",
		"floating_point", "integer",  "stream",	 "string", "struct", "trace",
		"typealias",	  "typedef",  "variant", NULL,
	};

	return at_any(lexer, words);
}

bool tsdl_at_c_type(const struct tsdl_lexer *lexer)
{
	static const char *const words[] = {
		"_Bool", "_Complex", "_Imaginary", "char",   "const",	 "double", "float",
		"int",	 "long",     "short",	   "signed", "unsigned", "void",   NULL,
	};

	return at_any(lexer, words);
}
