/*
 * Fields: how to find a value in an event's bytes.
 *
 * Every format describes its payloads in these terms, so printing, filtering, the model and the
 * writers exist once. A field sits at a fixed offset in its parent; what varies in length is either
 * last, or reached through a small fixed locator. Kernel tracepoints, Xen records and most CTF
 * events already have that shape and are used where they lie. A reader copies the others into it.
 *
 * A reader promises that an event is long enough for its class's fixed part. The accessors check
 * all the same, and give zero or nothing for what is out of bounds.
 */
#pragma once

#include "base/bytes.h"
#include "event/labels.h"

enum field_kind {
	FIELD_UNSIGNED,
	FIELD_SIGNED,
	FIELD_BOOL,   /* An unsigned integer; true unless zero. */
	FIELD_FLOAT,  /* 4 or 8 bytes. */
	FIELD_TEXT,   /* Usually UTF-8. Ends at a zero byte, or at the end of its bytes. */
	FIELD_ARRAY,  /* members[0], at offset 0 of each stride of members[0].size bytes (not 0). */
	FIELD_STRUCT, /* The members. */
	FIELD_VARIANT, /* A host-order u32 choosing a member. A choice past them means "none". */
};

/* Where the bytes of text, an array, a structure or a variant are. Numbers are always inline. */
enum field_place {
	PLACE_INLINE,	/* @size bytes at @offset. */
	PLACE_TAIL,	/* From @offset to the end of the event. */
	PLACE_SPAN,	/* At @offset, a struct field_span. */
	PLACE_DATA_LOC, /* At @offset, the kernel's u32: length << 16 | offset in the parent. */
	PLACE_REL_LOC,	/* The same, with the offset counted from the end of the u32. */
};

struct field_span {
	uint32_t offset; /* From the start of the parent. */
	uint32_t size;	 /* In bytes. */
};

enum field_display {
	DISPLAY_DECIMAL,
	DISPLAY_HEX,
	DISPLAY_OCTAL,
	DISPLAY_BINARY,
	DISPLAY_SYMBOL,	    /* A code address, named from the source's symbols; else in hex. */
	DISPLAY_XEN_DOMAIN, /* "d1", "d[IDLE]". */
	DISPLAY_XEN_VCPU,   /* A structure of two integers, the domain and the vCPU: "d1v0". */
};

struct field {
	const char *name; /* May be NULL for an array's element. */
	uint32_t offset;  /* In bytes, from the start of the parent. */
	uint32_t size;	 /* The bytes at @offset. For an integer, the word to load: 1, 2, 4 or 8. */
	uint8_t kind;	 /* enum field_kind */
	uint8_t place;	 /* enum field_place */
	uint8_t display; /* enum field_display */
	uint8_t shift, bits; /* An integer is @bits (1 to 64) of its word, from bit @shift up. */
	bool swapped;	     /* The byte order is not this machine's. */
	bool quiet;	     /* Omitted from text output, but not from other forms. */
	uint32_t member_count;
	const struct field *members;
	const struct labels *labels; /* Names for an integer's values, or NULL. */
	/* The earlier sibling that has this array's length or this variant's tag, if any. */
	const char *depends_on;
};

/* A whole, host-order integer. */
#define INTEGER_FIELD(name_, kind_, offset_, size_)                                                \
	.name = (name_), .kind = (kind_), .offset = (offset_), .size = (size_), .bits = 8 * (size_)

/* The element of an array of raw bytes. */
extern const struct field hex_byte_field;

/* The bytes of one value. */
struct view {
	const uint8_t *data;
	uint32_t size;
	uint32_t room; /* From @data to the end of the event, where locators may point. */
};

/* Where the value of @field lies in @parent. */
static inline struct view field_view(const struct field *field, struct view parent)
{
	uint64_t offset = field->offset, size = field->size;

	if (field->place == PLACE_TAIL) {
		size = offset <= parent.room ? parent.room - offset : 0;
	} else if (field->place != PLACE_INLINE) {
		if (unlikely(offset + (field->place == PLACE_SPAN ? 8 : 4) > parent.room))
			return (struct view){ parent.data, 0, 0 };
		const uint8_t *at = parent.data + offset;

		if (field->place == PLACE_SPAN) {
			offset = load32(at, false);
			size = load32(at + 4, false);
		} else {
			uint32_t word = load32(at, field->swapped);

			offset = (word & 0xffff) + (field->place == PLACE_REL_LOC ? offset + 4 : 0);
			size = word >> 16;
		}
	}
	if (unlikely(offset + size > parent.room))
		return (struct view){ parent.data, 0, 0 };
	return (struct view){ parent.data + offset, size, parent.room - offset };
}

static inline bool field_is_integer(const struct field *field)
{
	return field->kind <= FIELD_BOOL;
}

/* An integer's value; a signed one is sign-extended. */
static inline uint64_t field_integer(const struct field *field, struct view parent)
{
	if (unlikely((uint64_t)field->offset + field->size > parent.room))
		return 0;
	unsigned unused = 64 - field->bits;
	uint64_t top = load_word(parent.data + field->offset, field->size, field->swapped)
		       << (unused - field->shift);

	return field->kind == FIELD_SIGNED ? (uint64_t)((int64_t)top >> unused) : top >> unused;
}

double field_float(const struct field *field, struct view parent);

/* Not terminated. */
struct text {
	const char *data;
	size_t length;
};

static inline struct text field_text(const struct field *field, struct view parent)
{
	struct view view = field_view(field, parent);
	const char *data = (const char *)view.data;

	return view.size ? (struct text){ data, strnlen(data, view.size) } : (struct text){ "", 0 };
}

/* @view is the array's own, from field_view(). */
static inline uint32_t array_length(const struct field *array, struct view view)
{
	return view.size / array->members->size;
}

/* The parent in which to read array->members[0], for an @index below the length. */
static inline struct view array_element(const struct field *array, struct view view, uint32_t index)
{
	uint32_t stride = array->members->size, offset = index * stride;

	return (struct view){ view.data + offset, stride, view.room - offset };
}

/* The chosen member, or NULL. @view is the variant's own, and is that member's parent. */
static inline const struct field *variant_choice(const struct field *variant, struct view view)
{
	uint32_t choice = view.room >= 4 ? load32(view.data, false) : UINT32_MAX;

	return choice < variant->member_count ? &variant->members[choice] : NULL;
}

/* A structure that runs from @offset to the end of the event, as scopes do. @members is kept. */
struct field *scope_create(struct arena *arena, uint32_t offset, const struct field *members,
			   uint32_t count);

/* NULL if there is no such member, or no @parent. */
const struct field *field_member(const struct field *parent, const char *name);
/* The same, but NULL also if it is not an integer. */
const struct field *field_integer_member(const struct field *parent, const char *name);
/* The value of that member in @view, or @otherwise. */
uint64_t field_member_or(const struct field *parent, struct view view, const char *name,
			 uint64_t otherwise);

/* The labels that apply to this value of @field: see labels.selector. */
static inline const struct labels *field_labels(const struct field *field, struct view parent)
{
	const struct labels *labels = field->labels;

	while (labels && labels->selector &&
	       field_integer(labels->selector, parent) != labels->selected_by)
		labels = labels->otherwise;
	return labels;
}
