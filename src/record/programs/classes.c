#include "record/programs/classes.h"

/* A recording goes on for days, and any of its programs may declare anything. */
enum {
	MAX_CLASSES = 4 * MAX_EVENT_TYPES,
	MAX_FIELDS = 256,
	MAX_DECLARATION_SIZE = 64 << 10,
};

void program_classes_init(struct program_classes *classes, struct source *source)
{
	*classes = (struct program_classes){ source, { .domain = "ust", .pid = NO_ID } };
}

void program_classes_free(struct program_classes *classes)
{
	string_map_free(&classes->by_declaration);
}

static const struct labels *make_labels(struct arena *arena, const struct declared_field *declared)
{
	struct label *items = arena_new(arena, struct label, declared->label_count);
	struct labels labels = { LABELS_RANGES, true, .items = items };
	struct declaration_reader from = declared->labels;

	for (struct weft_tracer_label label; weft_declared_label(&from, &label);)
		items[labels.count++] =
			(struct label)LABEL((uint64_t)label.value, arena_strdup(arena, label.name));
	return labels.count ? arena_copy(arena, &labels, sizeof(labels)) : NULL;
}

static struct field make_field(struct arena *arena, const struct declared_field *declared,
			       uint32_t offset)
{
	const char *name = arena_strdup(arena, declared->name);
	enum weft_tracer_type type = declared->type;
	uint32_t size = weft_type_size(type);

	if (type == WEFT_TRACER_STRING)
		return (struct field){ name, offset, sizeof(struct field_span), FIELD_TEXT,
				       PLACE_SPAN };
	if (type == WEFT_TRACER_BYTES)
		return (struct field){ name,
				       offset,
				       sizeof(struct field_span),
				       FIELD_ARRAY,
				       PLACE_SPAN,
				       .member_count = 1,
				       .members = &hex_byte_field };
	if (type == WEFT_TRACER_FLOAT || type == WEFT_TRACER_DOUBLE)
		return (struct field){ name, offset, size, FIELD_FLOAT, .bits = 8 * size };
	return (struct field){
		INTEGER_FIELD(name, type_is_signed(type) ? FIELD_SIGNED : FIELD_UNSIGNED, offset,
			      size),
		.display = type == WEFT_TRACER_CODE  ? DISPLAY_SYMBOL
			   : type == WEFT_TRACER_HEX ? DISPLAY_HEX
						     : DISPLAY_DECIMAL,
		.labels = make_labels(arena, declared),
	};
}

static struct program_class *make_class(struct program_classes *classes,
					struct declaration_reader body, uint32_t count)
{
	struct arena *arena = &classes->source->arena;
	struct program_class *own = arena_new(arena, struct program_class, 1);
	struct field *members = arena_new(arena, struct field, count);
	uint8_t *types = arena_new(arena, uint8_t, count);
	struct event_class *class = source_add_class(classes->source, weft_declared_name(&body),
						     ROLE_EVENT, classes->count++);

	class->scopes[SCOPE_PAYLOAD] = scope_create(arena, 0, members, count);
	*own = (struct program_class){ class, types, count };
	for (struct declared_field field; weft_declared_field(&body, &field);) {
		*types++ = field.type;
		*members = make_field(arena, &field, own->fixed_size);
		if (members->place == PLACE_INLINE && own->leading_size == own->fixed_size) {
			own->leading_count++;
			own->leading_size += members->size;
		}
		own->fixed_size += members++->size;
	}
	class->stream_class = &classes->stream_class;
	return own;
}

const struct program_class *program_classes_get(struct program_classes *classes,
						struct declaration_reader body)
{
	size_t size = body.end - body.at;
	struct string_entry *known = string_map_find(&classes->by_declaration, body.at, size);
	struct declaration_reader trial = body;
	uint32_t count = 0;

	if (known)
		return known->value;
	weft_declared_name(&trial);
	for (struct declared_field field; weft_declared_field(&trial, &field);)
		count++;
	if (trial.is_corrupt || count > MAX_FIELDS || size > MAX_DECLARATION_SIZE ||
	    classes->count >= MAX_CLASSES)
		return NULL;
	struct program_class *own = make_class(classes, body, count);

	return string_map_add(&classes->by_declaration, body.at, size)->value = own;
}

const char *program_class_unpack(const struct program_class *own, const char *at, const char *end,
				 struct buffer *out)
{
	if (own->leading_size > (size_t)(end - at))
		return NULL;
	char *payload = buffer_reserve(out, own->fixed_size + (end - at));
	char *fixed = mempcpy(payload, at, own->leading_size), *rest = payload + own->fixed_size;

	at += own->leading_size;
	for (uint32_t i = own->leading_count; i < own->field_count; i++) {
		enum weft_tracer_type type = own->types[i];
		size_t size = weft_type_size(type), left = end - at;

		if (size > left)
			return NULL;
		if (type != WEFT_TRACER_STRING && type != WEFT_TRACER_BYTES) {
			fixed = mempcpy(fixed, at, size);
			at += size;
			continue;
		}
		size_t length =
			type == WEFT_TRACER_BYTES ? load16(at, false) : strnlen(at, left) + 1;
		struct field_span span = { rest - payload, length };

		if (length > left - size)
			return NULL;
		fixed = mempcpy(fixed, &span, sizeof(span));
		rest = mempcpy(rest, at + size, length);
		at += size + length;
	}
	buffer_commit(out, rest);
	return at;
}
