/*
 * The tokens of TSDL, the metadata language of CTF 1.8.
 *
 * The first error sticks, and from then on every token is TOKEN_END. So the parser unwinds by
 * itself, and need check only before it uses what it has parsed.
 */
#pragma once

#include "formats/ctf/metadata/metadata.h"

/* Other punctuation is its own character. */
enum tsdl_token {
	TOKEN_END,
	TOKEN_NAME = 256,
	TOKEN_NUMBER,
	TOKEN_STRING,
	TOKEN_TYPE_ASSIGN, /* := */
	TOKEN_ELLIPSIS,
};

struct tsdl_lexer {
	struct ctf_metadata *metadata;
	const char *text, *end;
	const char *start, *next; /* The bounds of the current token. */
	int token;
	uint64_t number;
	struct buffer string; /* With its escapes undone. */
	struct error *error;
};

void tsdl_advance(struct tsdl_lexer *lexer);
/* Sets the error at the current token. Returns NULL, for the convenience of parsers. */
PRINTF(2, 3) void *tsdl_fail(struct tsdl_lexer *lexer, const char *format, ...);
/* Records the error as a fault and clears it, so that parsing goes on with @token. */
void tsdl_downgrade_error(struct tsdl_lexer *lexer, int token);
/* "expected @what, not ..." */
void *tsdl_unexpected(struct tsdl_lexer *lexer, const char *what);

/* These step over the token if it is the one given. */
bool tsdl_accept(struct tsdl_lexer *lexer, int token);
bool tsdl_accept_word(struct tsdl_lexer *lexer, const char *word);
bool tsdl_expect(struct tsdl_lexer *lexer, char token);

bool tsdl_at_word(const struct tsdl_lexer *lexer, const char *word);
/* Whether the token is a TSDL keyword, which cannot be used as a name. */
bool tsdl_at_keyword(const struct tsdl_lexer *lexer);
/* Whether the token is one of C's type names, which only typealias may define. */
bool tsdl_at_c_type(const struct tsdl_lexer *lexer);

static inline size_t tsdl_length(const struct tsdl_lexer *lexer)
{
	return lexer->next - lexer->start;
}

static inline uint64_t tsdl_offset(const struct tsdl_lexer *lexer)
{
	return ctf_file_offset(lexer->metadata, lexer->start - lexer->text);
}
