/* From DWARF's types to fields. What has no better description is shown as bytes. */
#include <dwarf.h>

#include "formats/gdb/program.h"

enum {
	MAX_SIZE = 65535, /* Of a block of memory. */
	MAX_DEPTH = 8,
	MAX_FIELDS = 2000, /* For one variable. */
	MAX_DIMENSIONS = 4,
};

struct type_context {
	struct arena *arena;
	bool swapped;
	int fields_left;
};

static bool describe(struct type_context *context, Dwarf_Die *owner, int depth,
		     struct field *field);

static void describe_number(struct type_context *context, Dwarf_Word encoding, struct field *field)
{
	uint32_t size = field->size;

	if (size > 8 || size & (size - 1) || encoding == DW_ATE_complex_float ||
	    (encoding == DW_ATE_float && size < 4))
		return;
	*field = (struct field){ INTEGER_FIELD(NULL, FIELD_UNSIGNED, 0, size),
				 .swapped = context->swapped };
	if (encoding == DW_ATE_signed || encoding == DW_ATE_signed_char)
		field->kind = FIELD_SIGNED;
	else if (encoding == DW_ATE_boolean)
		field->kind = FIELD_BOOL;
	else if (encoding == DW_ATE_float)
		field->kind = FIELD_FLOAT;
	else if (encoding == DW_ATE_address)
		field->display = DISPLAY_HEX;
}

static void describe_enumeration(struct type_context *context, Dwarf_Die *type, struct field *field)
{
	AUTO_VECTOR(struct label) items = { 0 };
	Dwarf_Word encoding = DW_ATE_unsigned, value;
	Dwarf_Die die;

	die_number(die_type(type, &die) ? &die : type, DW_AT_encoding, &encoding);
	describe_number(context, encoding, field);
	for (int done = dwarf_child(type, &die); !done; done = dwarf_siblingof(&die, &die))
		if (dwarf_diename(&die) && die_number(&die, DW_AT_const_value, &value))
			vector_push(&items,
				    (struct label)LABEL(value, arena_strdup(context->arena,
									    dwarf_diename(&die))));
	if (!items.count || !field_is_integer(field))
		return;
	struct labels labels = { .kind = LABELS_SORTED,
				 .count = labels_sort(items.items, items.count) };

	labels.items = arena_copy(context->arena, items.items, labels.count * sizeof(struct label));
	field->labels = arena_copy(context->arena, &labels, sizeof(labels));
}

/* Narrows @field, an integer, to the bits of a bit field. */
static bool place_bits(struct type_context *context, Dwarf_Die *member, Dwarf_Word bits,
		       Dwarf_Word *offset, struct field *field)
{
	bool is_big_endian = context->swapped != HOST_IS_BIG_ENDIAN, counts_from_top = true;
	Dwarf_Word word_bits = field->bits, first;

	if (!field_is_integer(field) || !bits || bits > word_bits)
		return false;
	if (die_number(member, DW_AT_data_bit_offset, &first)) {
		*offset = first / word_bits * field->size;
		first %= word_bits;
		counts_from_top = is_big_endian;
	} else if (!die_number(member, DW_AT_bit_offset, &first)) {
		return false;
	}
	if (first > word_bits - bits)
		return false;
	field->shift = counts_from_top ? word_bits - bits - first : first;
	field->bits = bits;
	return true;
}

static bool describe_member(struct type_context *context, Dwarf_Die *member, int depth,
			    uint32_t parent_size, struct field *field)
{
	Dwarf_Word offset = 0, bits;

	if (dwarf_hasattr(member, DW_AT_data_member_location) &&
	    !die_number(member, DW_AT_data_member_location, &offset))
		return false;
	if (!describe(context, member, depth, field) ||
	    (die_number(member, DW_AT_bit_size, &bits) &&
	     !place_bits(context, member, bits, &offset, field)))
		return false;
	field->offset = offset;
	return offset <= parent_size && field->size <= parent_size - offset;
}

static bool is_stored_member(Dwarf_Die *die)
{
	Dwarf_Word size;
	Dwarf_Die type;

	/* A flexible array has no size, and a static member is only declared. */
	return (dwarf_tag(die) == DW_TAG_member || dwarf_tag(die) == DW_TAG_inheritance) &&
	       !dwarf_hasattr(die, DW_AT_declaration) && die_type(die, &type) &&
	       !dwarf_aggregate_size(&type, &size) && size;
}

static void describe_structure(struct type_context *context, Dwarf_Die *type, int depth,
			       struct field *field)
{
	AUTO_VECTOR(struct field) members = { 0 };
	struct arena *arena = context->arena;
	Dwarf_Die die;

	for (int done = dwarf_child(type, &die); !done; done = dwarf_siblingof(&die, &die)) {
		if (!is_stored_member(&die))
			continue;
		struct field *member = vector_add(&members);
		const char *name = dwarf_diename(&die);

		if (!describe_member(context, &die, depth + 1, field->size, member))
			return;
		member->name = name ? arena_strdup(arena, name)
				    : arena_printf(arena, "unnamed_%zu", members.count);
	}
	if (!members.count)
		return;
	field->kind = FIELD_STRUCT;
	field->member_count = members.count;
	field->members = arena_copy(arena, members.items, members.count * sizeof(struct field));
}

static size_t read_dimensions(Dwarf_Die *type, Dwarf_Word lengths[static MAX_DIMENSIONS])
{
	size_t count = 0;
	Dwarf_Die die;

	for (int done = dwarf_child(type, &die); !done; done = dwarf_siblingof(&die, &die)) {
		Dwarf_Word length;

		if (!die_number(&die, DW_AT_count, &length)) {
			if (!die_number(&die, DW_AT_upper_bound, &length))
				return 0;
			length++;
		}
		if (count == MAX_DIMENSIONS || !length || length > MAX_SIZE)
			return 0;
		lengths[count++] = length;
	}
	return count;
}

static void describe_array(struct type_context *context, Dwarf_Die *type, int depth,
			   struct field *field)
{
	Dwarf_Word lengths[MAX_DIMENSIONS];
	size_t count = read_dimensions(type, lengths);
	struct field array;
	Dwarf_Die element;

	if (!count || !die_type(type, &element) || !describe(context, type, depth + 1, &array))
		return;
	bool is_text = !strcmp(dwarf_diename(&element) ?: "", "char");

	for (; count--; is_text = false) {
		uint64_t size = array.size * lengths[count];

		if (size > field->size)
			return;
		if (is_text)
			array = (struct field){ .kind = FIELD_TEXT, .size = size };
		else
			array = (struct field){ .kind = FIELD_ARRAY,
						.size = size,
						.members = arena_copy(context->arena, &array,
								      sizeof(array)),
						.member_count = 1 };
	}
	if (array.size == field->size)
		*field = array;
}

static bool describe(struct type_context *context, Dwarf_Die *owner, int depth, struct field *field)
{
	Dwarf_Word size, encoding;
	Dwarf_Die type;

	if (!die_type(owner, &type) || dwarf_aggregate_size(&type, &size) || !size ||
	    size > MAX_SIZE || --context->fields_left < 0)
		return false;
	*field = byte_array_field(NULL, size);
	switch (depth < MAX_DEPTH ? dwarf_tag(&type) : 0) {
	case DW_TAG_base_type:
		if (die_number(&type, DW_AT_encoding, &encoding))
			describe_number(context, encoding, field);
		break;
	case DW_TAG_pointer_type:
	case DW_TAG_reference_type:
	case DW_TAG_rvalue_reference_type:
		describe_number(context, DW_ATE_address, field);
		break;
	case DW_TAG_enumeration_type:
		describe_enumeration(context, &type, field);
		break;
	case DW_TAG_structure_type:
	case DW_TAG_class_type:
	case DW_TAG_union_type:
		describe_structure(context, &type, depth, field);
		break;
	case DW_TAG_array_type:
		describe_array(context, &type, depth, field);
		break;
	default:
		break;
	}
	return true;
}

bool describe_type(Dwarf_Die *die, bool swapped, struct arena *arena, struct field *field)
{
	struct type_context context = { arena, swapped, MAX_FIELDS };

	return describe(&context, die, 0, field);
}
