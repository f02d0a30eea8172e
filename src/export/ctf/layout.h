/*
 * How fields are laid out in the CTF that Weft writes: byte-aligned, with names valid in TSDL.
 *
 * The copy plan, the metadata and the manifest are all made from one tree of nodes, so they agree.
 */
#pragma once

#include "base/map.h"
#include "event/field.h"

enum layout_kind {
	LAYOUT_NUMBER,	/* An integer or a float, byte for byte. */
	LAYOUT_WIDENED, /* A bit field, as a whole integer. */
	LAYOUT_CHARS,	/* Short text of a fixed size, byte for byte. */
	LAYOUT_STRING,
	LAYOUT_ARRAY, /* Of a fixed length. */
	LAYOUT_SEQUENCE,
	LAYOUT_STRUCT,
	LAYOUT_VARIANT,
	/* A u32 added before a sequence or a variant that has no usable recorded length or tag. */
	LAYOUT_LENGTH,
	LAYOUT_TAG,
};

struct layout_node {
	enum layout_kind kind;
	const struct field *field; /* NULL for an added length or tag. */
	const char *identifier;	   /* In TSDL. NULL for an array's element. */
	struct layout_node *children, *next;
	struct layout_node *dependency; /* A sequence's length, or a variant's tag. */
	struct layout_node *variant;	/* For an added tag: its variant. */
	/* With a recorded tag: the variant's choice for each of the tag's labels. */
	const uint32_t *choices;
	/* For an added length or tag: its offset in the event being written, and if it is set. */
	size_t position;
	bool is_set;
};

/* The option that we add to a variant with an added tag. */
#define NO_CHOICE "none"

/* The names in one TSDL structure, which may hold several scopes. */
struct name_set {
	struct arena *arena;
	struct string_map taken;
	bool self_contained; /* Add every length and tag, and rely on no recorded one. */
};

/* Reserves and returns a valid, unused identifier that is as close to @name as possible. */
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
bool layout_has_dependencies(const struct field *field);
/* The bytes that a number takes in the output. */
uint32_t layout_number_size(const struct layout_node *node);
/* Whether @label can be in the CTF enumeration of this integer. */
bool layout_label_fits(const struct layout_node *node, const struct label *label);
/* Whether the integer is written as an enumeration. */
bool layout_is_enumeration(const struct layout_node *node);
