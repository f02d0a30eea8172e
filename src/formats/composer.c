#include "formats/composer.h"

enum {
	SLOT_SIZE = 8,
	MAX_COMM_LENGTH = 64,
	MAX_COMMS = 100000,
};

static const struct field slot_fields[] = {
	[COMPOSED_TEXT] = { .kind = FIELD_TEXT, .place = PLACE_SPAN, .size = SLOT_SIZE },
	[COMPOSED_UNSIGNED] = { INTEGER_FIELD(NULL, FIELD_UNSIGNED, 0, SLOT_SIZE) },
	[COMPOSED_HEX] = { INTEGER_FIELD(NULL, FIELD_UNSIGNED, 0, SLOT_SIZE),
			   .display = DISPLAY_HEX },
	[COMPOSED_SIGNED] = { INTEGER_FIELD(NULL, FIELD_SIGNED, 0, SLOT_SIZE) },
	[COMPOSED_FLOAT] = { .kind = FIELD_FLOAT, .size = SLOT_SIZE },
	[COMPOSED_BOOL] = { INTEGER_FIELD(NULL, FIELD_BOOL, 0, 1) },
};

void composer_add(struct composer *composer, struct composed_field field,
		  union composed_value value)
{
	buffer_add(&composer->shape, &field, sizeof(field));
	if (field.type != COMPOSED_TEXT) {
		buffer_add(&composer->payload, &value, SLOT_SIZE);
		return;
	}
	struct field_span span = { composer->texts.size, strlen(value.text) };

	buffer_add(&composer->payload, &span, SLOT_SIZE);
	buffer_add(&composer->texts, value.text, span.size);
}

static const struct composed_field *shape_of(const struct composer *composer)
{
	return (const void *)composer->shape.data;
}

static struct event_class *add_class(const struct composer *composer, struct source *source,
				     const char *name, size_t count)
{
	struct event_class *class = source_add_class(source, name, ROLE_EVENT, 0);
	struct field *fields = arena_new(&source->arena, struct field, count);

	for (size_t i = 0; i < count; i++) {
		const struct composed_field *given = &shape_of(composer)[i];

		fields[i] = slot_fields[given->type];
		fields[i].name = given->name;
		fields[i].offset = i * SLOT_SIZE;
		fields[i].quiet = given->is_quiet;
		fields[i].labels = given->labels;
	}
	class->scopes[SCOPE_PAYLOAD] = scope_create(&source->arena, 0, fields, count);
	return class;
}

static const struct event_class *find_class(struct composer *composer, struct source *source,
					    const char *name, size_t count)
{
	struct buffer *shape = &composer->shape;
	size_t name_start = shape->size;

	buffer_add(shape, name, strnlen(name, MAX_COMPOSED_NAME));
	struct string_entry *entry = string_map_find(&composer->classes, shape->data, shape->size);

	if (entry)
		return entry->value;
	if (composer->classes.by_hash.count >= MAX_COMPOSED_CLASSES ||
	    composer->field_count + count > MAX_COMPOSED_FIELDS)
		return NULL;
	composer->field_count += count;
	entry = string_map_add(&composer->classes, shape->data, shape->size);
	entry->value = add_class(composer, source, entry->text + name_start, count);
	return entry->value;
}

bool composer_finish(struct composer *composer, struct source *source, const char *name,
		     struct event *event)
{
	struct buffer *payload = &composer->payload;
	size_t count = payload->size / SLOT_SIZE;
	struct field_span *slots = (void *)payload->data;

	for (size_t i = 0; i < count; i++)
		if (shape_of(composer)[i].type == COMPOSED_TEXT)
			slots[i].offset += payload->size;
	buffer_add(payload, composer->texts.data, composer->texts.size);
	event->class = find_class(composer, source, name, count);
	event->data = (const uint8_t *)payload->data;
	event->size = payload->size;
	return event->class;
}

const char *composer_comm(struct composer *composer, struct source *source, const char *text)
{
	if (!text)
		return NULL;

	size_t length = strnlen(text, MAX_COMM_LENGTH);
	struct string_entry *entry = string_map_find(&composer->comms, text, length);

	if (entry)
		return entry->value;
	if (composer->comms.by_hash.count >= MAX_COMMS)
		return NULL;
	entry = string_map_add(&composer->comms, text, length);
	entry->value = arena_strdup(&source->arena, entry->text);
	return entry->value;
}

void composer_free(struct composer *composer)
{
	string_map_free(&composer->classes);
	string_map_free(&composer->comms);
	buffer_free(&composer->shape);
	buffer_free(&composer->payload);
	buffer_free(&composer->texts);
}
