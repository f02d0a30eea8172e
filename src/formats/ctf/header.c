#include "formats/ctf/header.h"

#define LONGEST_HEADER 8192 /* In bits. */

struct header_walk {
	struct ctf_fast_header header;
	uint64_t position; /* From the start of the head, or of the rest. */
	uint32_t alignment;
	const struct ctf_type *id;
	uint64_t tag; /* The first id, in the form that is walked. */
	bool is_split;
	enum ctf_order order;
};

static bool walk_type(struct header_walk *walk, const struct ctf_type *type);

static bool align(struct header_walk *walk, uint32_t alignment)
{
	if (alignment > walk->alignment) {
		if (walk->is_split || walk->header.timestamp.mask)
			return false;
		walk->is_split = true;
		walk->header.head_bits = walk->position;
		walk->header.rest_alignment = walk->alignment = alignment;
		walk->position = 0;
	}
	walk->position = ctf_align(walk->position, alignment);
	return true;
}

static bool locate_field(const struct header_walk *walk, const struct ctf_type *type,
			 struct ctf_fast_field *field)
{
	bool big_endian = type->order == CTF_BIG_ENDIAN;
	unsigned skip = walk->position % 8;

	if (field->mask || type->reversed || skip + type->bits > 64)
		return false;
	*field = (struct ctf_fast_field){
		.mask = ctf_mask(type->bits),
		.offset = walk->position / 8,
		.shift = big_endian ? 64 - skip - type->bits : skip,
		.swapped = big_endian != HOST_IS_BIG_ENDIAN,
	};
	return true;
}

static bool walk_integer(struct header_walk *walk, const struct ctf_type *type)
{
	if (walk->position % 8 && type->order != walk->order)
		return false;
	if (type->roles & CTF_ROLE(CTF_EVENT_ID)) {
		struct ctf_fast_field *id =
			walk->id && walk->tag ? &walk->header.extended.id : &walk->header.id;

		if (walk->is_split || type->is_signed || !locate_field(walk, type, id))
			return false;
		walk->id = type;
	} else if (type->stores) {
		return false;
	}
	if (type->roles & CTF_ROLE(CTF_TIMESTAMP) &&
	    !locate_field(walk, type, &walk->header.timestamp))
		return false;
	walk->order = type->order;
	walk->position += type->bits;
	return walk->position < LONGEST_HEADER;
}

static bool walk_variant(struct header_walk *walk, const struct ctf_type *type)
{
	const struct ctf_choice *choice = type->choices;

	if (!walk->id || !walk->id->stores || walk->id->stores->slot != type->slot)
		return false;
	while (choice < type->choices + type->choice_count && choice->low != walk->tag)
		choice++;
	if (choice == type->choices + type->choice_count)
		return false;
	if (choice->high < walk->header.id_limit)
		walk->header.id_limit = choice->high + 1;
	return walk_type(walk, type->members[choice->member].type);
}

static bool walk_type(struct header_walk *walk, const struct ctf_type *type)
{
	if (!align(walk, type->alignment))
		return false;
	if (type->kind == CTF_INTEGER)
		return walk_integer(walk, type);
	if (type->kind == CTF_VARIANT)
		return walk_variant(walk, type);
	if (type->kind != CTF_STRUCT)
		return false;
	for (uint32_t i = 0; i < type->member_count; i++)
		if (!walk_type(walk, type->members[i].type))
			return false;
	return true;
}

static bool walk_form(struct header_walk *walk, const struct ctf_type *type, uint64_t tag)
{
	uint32_t alignment = type ? type->alignment : 1;

	*walk = (struct header_walk){
		.header = { .id_limit = UINT64_MAX, .alignment = alignment, .rest_alignment = 1 },
		.alignment = max(alignment, 8u),
		.tag = tag,
	};
	return (!type || walk_type(walk, type)) && walk->position % 8 == 0;
}

struct ctf_fast_header ctf_fast_header(const struct ctf_type *type)
{
	struct header_walk usual, other;

	if (!walk_form(&usual, type, 0))
		return (struct ctf_fast_header){ .alignment = 1, .rest_alignment = 1 };
	usual.header.rest_bits = usual.position;
	if (walk_form(&other, type, usual.header.id_limit) && other.header.extended.id.mask &&
	    !other.is_split) {
		usual.header.extended.id = other.header.extended.id;
		usual.header.extended.timestamp = other.header.timestamp;
		usual.header.extended.size = other.position / 8;
	}
	return usual.header;
}
