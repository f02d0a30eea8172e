#include "model/accessor.h"

#include "event/batch.h"

static bool find_in(const struct field *scope, const char *name, struct accessor *accessor)
{
	AUTO_FREE char *copy = xstrdup(name);
	const struct field *whole = field_member(scope, name);
	const struct field *field = accessor->path[0] = scope;
	uint8_t depth = 1;

	/* A log's column may have a dot in its name. */
	if (whole)
		field = accessor->path[depth++] = whole;
	for (char *rest = copy; !whole && rest && field;) {
		if (depth == MAX_FIELD_PATH || field->kind != FIELD_STRUCT)
			return false;
		field = accessor->path[depth++] = field_member(field, strsep(&rest, "."));
	}
	accessor->depth = field ? depth : 0;
	return field;
}

bool accessor_find(const struct vocabulary *vocabulary, const struct event_class *class,
		   const char *name, struct accessor *accessor)
{
	const struct binding *binding = &vocabulary->bindings[class->slot];

	*accessor = (struct accessor){ 0 };
	if (!strncmp(name, "fields.", strlen("fields.")))
		name += strlen("fields.");
	if (binding->named_operand && !strcmp(binding->named_operand->name, name))
		accessor->named = binding->named_operand;
	for (int scope = SCOPE_COUNT; scope--;)
		if (find_in(class->scopes[scope], name, accessor))
			return true;
	if (binding->kind == KIND_MARKER && !strcmp(name, "value")) {
		*accessor = (struct accessor){ .depth = 2,
					       .is_marker_value = true,
					       .path = { binding->payload,
							 binding->operands[OPERAND_TEXT] } };
		return true;
	}
	accessor->in_packet = true;
	return class->stream_class && find_in(class->stream_class->packet_context, name, accessor);
}

struct field_value value_of_field(const struct field *field, struct view parent)
{
	while (field && field->kind == FIELD_VARIANT) {
		parent = field_view(field, parent);
		field = variant_choice(field, parent);
	}
	struct field_value value = { VALUE_NONE, .field = field, .parent = parent };

	if (!field)
		return value;
	if (field_is_integer(field)) {
		uint64_t bits = field_integer(field, parent);

		value.kind = VALUE_INTEGER;
		value.integer = field->kind == FIELD_SIGNED ? (__int128)(int64_t)bits : bits;
	} else if (field->kind == FIELD_FLOAT) {
		value.kind = VALUE_FLOAT;
		value.real = field_float(field, parent);
	} else if (field->kind == FIELD_TEXT) {
		value.kind = VALUE_TEXT;
		value.text = field_text(field, parent);
	} else {
		value.kind = VALUE_COMPOUND;
	}
	return value;
}

struct field_value accessor_read(const struct accessor *accessor, const struct event *event)
{
	struct view parent = accessor->in_packet ? event->batch->context : event_view(event);
	struct text word;
	int64_t number;

	if (!accessor->depth)
		return (struct field_value){ VALUE_NONE };
	for (unsigned i = 0; i + 1 < accessor->depth; i++)
		parent = field_view(accessor->path[i], parent);
	struct field_value value = value_of_field(accessor->path[accessor->depth - 1], parent);

	if (accessor->named && value.field && value.field->labels)
		value.also_named = accessor->named;
	else if (accessor->named)
		value.field = accessor->named;
	if (!accessor->is_marker_value)
		return value;
	return marker_parse(value.text, &word, &number)
		       ? (struct field_value){ VALUE_INTEGER, .integer = number }
		       : (struct field_value){ VALUE_NONE };
}

void suggest_fields(struct suggestion *suggestion, const struct event_class *class)
{
	for (int i = 0; i < SCOPE_COUNT; i++) {
		const struct field *scope = class->scopes[i];

		for (uint32_t j = 0; scope && j < scope->member_count; j++)
			suggestion_offer(suggestion, scope->members[j].name);
	}
}
