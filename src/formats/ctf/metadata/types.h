/* The type tree, which the metadata of CTF 1.8 and of CTF 2 both become. */
#pragma once

#include "base/map.h"
#include "base/vector.h"
#include "event/field.h"

/* The limits that docs/formats/ctf.md states. */
#define CTF_MAX_METADATA_SIZE (32 << 20)
#define CTF_MAX_DEPTH 64
#define CTF_MAX_FIELDS (1 << 18)
#define CTF_MAX_ALIGNMENT (1 << 20)
#define CTF_MAX_REFERENCES 4096
#define CTF_MAX_EVENT_SIZE (16 << 20)
#define CTF_MAX_EMPTY_ELEMENTS 65536
#define CTF_MAX_FILES (1 << 18)
#define CTF_MAX_STREAMS 16384

#define CTF_UUID_SIZE 16
#define CTF_GIGA 1000000000

enum ctf_kind {
	CTF_INTEGER,
	CTF_BOOL,
	CTF_VARINT, /* LEB128 */
	CTF_FLOAT,
	CTF_STRING, /* Ends with a zero. */
	CTF_TEXT,   /* Has a length, in bytes. */
	CTF_ARRAY,  /* Has a length, and one member. */
	CTF_STRUCT,
	CTF_VARIANT,
};

enum ctf_order {
	CTF_TRACE_ORDER, /* TSDL declares types before it says what this is. */
	CTF_LITTLE_ENDIAN,
	CTF_BIG_ENDIAN,
};

/* What a field means to the reader. CTF 2 declares it; in CTF 1.8 it goes by the name. */
enum ctf_role {
	CTF_MAGIC,
	CTF_UUID,
	CTF_STREAM_CLASS_ID,
	CTF_STREAM_ID,
	CTF_PACKET_SIZE,
	CTF_CONTENT_SIZE,
	CTF_TIMESTAMP,
	CTF_END_TIMESTAMP,
	CTF_DISCARDED,
	CTF_SEQUENCE,
	CTF_EVENT_ID,
	CTF_CPU,
	CTF_ROLE_COUNT,
};

#define CTF_ROLE(role) (1u << (role))
#define CTF_TIME_ROLES (CTF_ROLE(CTF_TIMESTAMP) | CTF_ROLE(CTF_END_TIMESTAMP))

/* In the order in which they are decoded. */
enum ctf_scope {
	CTF_PACKET_HEADER,
	CTF_PACKET_CONTEXT,
	CTF_EVENT_HEADER,
	CTF_COMMON_CONTEXT,
	CTF_EVENT_CONTEXT,
	CTF_PAYLOAD,
	CTF_SCOPE_COUNT,
	CTF_NEAREST = CTF_SCOPE_COUNT, /* TSDL: the innermost structure that has the name. */
	CTF_RELATIVE,		       /* CTF 2: the enclosing structure. */
};

/* Where a length or a variant's tag is. */
struct ctf_path {
	enum ctf_scope origin;
	uint32_t count;
	const char **names; /* NULL steps out to the parent. */
};

/* The values of a tag that choose one member of a variant. Sign-extended if the tag is signed. */
struct ctf_choice {
	uint64_t low, high;
	uint32_t member;
};

struct ctf_member {
	const char *name;     /* As users see it. May be NULL, except in a structure. */
	const char *spelling; /* As declared, with TSDL's leading underscore. */
	struct ctf_type *type;
};

/* One of the decoder's slots, which a field fills for a later one to read. */
struct ctf_store {
	uint32_t slot;
	struct ctf_store *next;
};

struct ctf_type {
	uint8_t kind;	 /* enum ctf_kind */
	uint8_t order;	 /* enum ctf_order */
	uint8_t display; /* enum field_display */
	uint8_t unit;	 /* The bytes in a code unit of text, or of a TSDL character; else 0. */
	uint8_t depth;
	bool is_signed;
	bool reversed;	   /* The bits are in the order that is unusual for the byte order. */
	bool has_odd_bits; /* Something in it is not a whole number of bytes. */
	bool optional;	   /* A variant for which no member need be chosen. */
	uint32_t alignment, bits;
	uint32_t roles;
	const char *clock; /* The one that a TSDL integer is mapped to, or NULL. */
	const struct labels *labels;
	uint64_t length;	     /* Unless there is a path to it. */
	const struct ctf_path *path; /* To the length or the tag, or NULL. */
	struct ctf_member *members;
	uint32_t member_count, choice_count;
	const struct ctf_choice *choices; /* NULL in TSDL, where the tag's labels choose. */

	/* Declared types are shared. These are set in the copy that bind.c makes for each use. */
	struct ctf_store *stores;
	uint32_t slot; /* Where the value at @path will be. */
	const char *depends_on;
};

typedef VECTOR(struct ctf_member) ctf_member_list;
typedef VECTOR(struct label) ctf_label_list;

struct ctf_type *ctf_type_new(struct arena *arena, enum ctf_kind kind);
/* Gives @type its members, and the alignment and depth that follow from them. */
void ctf_type_set_members(struct arena *arena, struct ctf_type *type,
			  const struct ctf_member *members, size_t count);
/* The caller sets the length, or the path to it. */
struct ctf_type *ctf_array_new(struct arena *arena, struct ctf_type *element);
struct ctf_type *ctf_blob_new(struct arena *arena);
/* Turns an unsupported float into an integer, and a wide integer into bytes. NULL on failure. */
struct ctf_type *ctf_fit_number(struct arena *arena, struct ctf_type *number);

/* Returns the member with this spelling or name, among the first @count; or NULL. */
const struct ctf_member *ctf_find_member(const struct ctf_type *type, uint32_t count,
					 const char *name);
/* An enumeration, with the ranges of each name together and the names in their first order. */
struct labels *ctf_labels_new(struct arena *arena, const ctf_label_list *list, bool is_signed);

static inline bool ctf_is_integer(const struct ctf_type *type)
{
	return type->kind <= CTF_VARINT;
}

static inline bool ctf_is_alignment(uint64_t bits)
{
	return bits && bits <= CTF_MAX_ALIGNMENT && !(bits & (bits - 1));
}

static inline uint64_t ctf_align(uint64_t position, uint64_t alignment)
{
	return (position + alignment - 1) & -alignment;
}

/* The low @bits bits, 1 to 64. */
static inline uint64_t ctf_mask(unsigned bits)
{
	return UINT64_MAX >> (64 - bits);
}
