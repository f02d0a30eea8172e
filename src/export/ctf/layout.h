/*
 * How fields are laid out in the CTF that we write: byte-aligned, under names that TSDL takes.
 *
 * The copy plan, the metadata and the manifest all follow one tree of nodes, and so they agree.
 */
#pragma once

#include "base/map.h"
#include "event/field.h"

enum form {
	FORM_NUMBER,  /* An integer or a float, byte for byte. */
	FORM_WIDENED, /* A bit field, as a whole integer. */
	FORM_CHARS,   /* Short text of a fixed size, byte for byte. */
	FORM_STRING,
	FORM_ARRAY, /* Of a fixed length. */
	FORM_SEQUENCE,
	FORM_STRUCT,
	FORM_VARIANT,
	/* A u32 that we add before a sequence or a variant that no recorded field can guide. */
	FORM_LENGTH,
	FORM_TAG,
};

struct layout_node {
	enum form form;
	const struct field *field; /* NULL for an added length or tag. */
	const char *identifier;	   /* In TSDL. NULL for an array's element. */
	struct layout_node *children, *next;
	struct layout_node *guide;  /* A sequence's length, or a variant's tag. */
	struct layout_node *guided; /* The variant of an added tag. */
	/* With a recorded tag: the variant's choice for each of the tag's labels. */
	const uint32_t *choices;
	/* While an event is written: where this added length or tag is, and whether it is set. */
	size_t position;
	bool settled;
};

/* The option that we add to a variant with an added tag. */
#define NO_CHOICE "none"

/* The names in one TSDL structure, which may hold several of our scopes. */
struct name_set {
	struct arena *arena;
	struct string_map taken;
	bool self_contained; /* Add every length and tag, and rely on no recorded one. */
};

/* Returns an identifier that reads as @name, or as near to it as is valid and free. */
const char *name_set_claim(struct name_set *names, const char *name);
void name_set_free(struct name_set *names);

/* The name that a CTF reader gives to the field. */
static inline const char *identifier_name(const char *identifier)
{
	return identifier + (identifier[0] == '_');
}

/* Lays out a structure whose members take their names from @names. Passes NULL through. */
struct layout_node *layout_structure(struct name_set *names, const struct field *structure);

/* Whether there is a sequence or a variant in @field, which may be NULL. */
bool layout_needs_guides(const struct field *field);
/* The bytes that a number takes in the output. */
uint32_t layout_number_size(const struct layout_node *node);
/* Whether @label can be in the CTF enumeration of this integer. */
bool layout_label_fits(const struct layout_node *node, const struct label *label);
/* Whether the integer is written as an enumeration. */
bool layout_is_enumeration(const struct layout_node *node);
