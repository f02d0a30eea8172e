#include "formats/tracer/declarations.h"

#include <string.h>

static bool mark_corrupt(struct declaration_reader *from)
{
	from->at = from->end;
	from->is_corrupt = true;
	return false;
}

static bool take(struct declaration_reader *from, void *into, size_t size)
{
	memset(into, 0, size);
	if (size > (size_t)(from->end - from->at))
		return mark_corrupt(from);
	memcpy(into, from->at, size);
	from->at += size;
	return true;
}

const char *weft_declared_name(struct declaration_reader *from)
{
	const char *name = from->at, *zero = memchr(name, 0, from->end - name);

	if (!zero || zero == name) {
		mark_corrupt(from);
		return "";
	}
	from->at = zero + 1;
	return name;
}

bool weft_declared_next(struct declaration_reader *from, enum declaration_kind *kind,
			struct declaration_reader *body)
{
	uint32_t size;
	uint8_t byte;

	if (from->at == from->end || !take(from, &size, sizeof(size)) || !take(from, &byte, 1))
		return false;
	if (size < DECLARATION_HEADER_SIZE ||
	    size - DECLARATION_HEADER_SIZE > (size_t)(from->end - from->at))
		return mark_corrupt(from);
	*kind = byte;
	*body = (struct declaration_reader){ from->at, from->at + size - DECLARATION_HEADER_SIZE };
	from->at = body->end;
	return true;
}

bool weft_declared_label(struct declaration_reader *from, struct weft_tracer_label *label)
{
	if (from->at == from->end || !take(from, &label->value, sizeof(label->value)))
		return false;
	label->name = weft_declared_name(from);
	return !from->is_corrupt;
}

bool weft_declared_field(struct declaration_reader *from, struct declared_field *field)
{
	struct weft_tracer_label label;
	uint8_t type;

	if (from->at == from->end || !take(from, &type, 1))
		return false;
	if (!type_is_known(type))
		return mark_corrupt(from);
	*field = (struct declared_field){ type, weft_declared_name(from) };
	if (type == WEFT_TRACER_ENUM)
		take(from, &field->label_count, sizeof(field->label_count));
	field->labels.at = from->at;
	for (uint32_t i = 0; i < field->label_count; i++)
		if (!weft_declared_label(from, &label))
			return mark_corrupt(from);
	field->labels.end = from->at;
	return !from->is_corrupt;
}

bool weft_declared_code(struct declaration_reader *from, struct loaded_code *code,
			const char **path)
{
	take(from, code, sizeof(*code));
	*path = weft_declared_name(from);
	return !from->is_corrupt;
}

unsigned weft_type_size(enum weft_tracer_type type)
{
	static const uint8_t sizes[] = {
		[WEFT_TRACER_U8] = 1,	 [WEFT_TRACER_U16] = 2,	   [WEFT_TRACER_U32] = 4,
		[WEFT_TRACER_U64] = 8,	 [WEFT_TRACER_I8] = 1,	   [WEFT_TRACER_I16] = 2,
		[WEFT_TRACER_I32] = 4,	 [WEFT_TRACER_I64] = 8,	   [WEFT_TRACER_HEX] = 8,
		[WEFT_TRACER_FLOAT] = 4, [WEFT_TRACER_DOUBLE] = 8, [WEFT_TRACER_BYTES] = 2,
		[WEFT_TRACER_ENUM] = 8,	 [WEFT_TRACER_CODE] = 8,
	};

	return sizes[type];
}
