#include "formats/gdb/encode.h"

enum {
	MAX_FIELDS = 500000,	   /* In all classes. */
	MAX_EVENT_SIZE = 16 << 20, /* Past this, no more variables are named. */
};

#define TEXT_FIELD(name_) .name = (name_), .kind = FIELD_TEXT, .place = PLACE_SPAN, .size = 8

static const struct field frame_field = { INTEGER_FIELD("frame", FIELD_UNSIGNED, 0, 8) };
static const struct field tracepoint_field = { INTEGER_FIELD("tracepoint", FIELD_UNSIGNED, 0, 8) };
static const struct field location_field = { TEXT_FIELD("location") };
static const struct field pc_field = { INTEGER_FIELD("pc", FIELD_UNSIGNED, 0, 8),
				       .display = DISPLAY_HEX };
static const struct field function_field = { TEXT_FIELD("function") };
static const struct field file_field = { TEXT_FIELD("file") };
static const struct field line_field = { INTEGER_FIELD("line", FIELD_UNSIGNED, 0, 8) };

struct gdb_block {
	uint64_t address;
	struct field_span bytes;
};

static const struct field block_members[] = {
	{ INTEGER_FIELD("address", FIELD_UNSIGNED, 0, 8), .display = DISPLAY_HEX },
	{ "bytes", offsetof(struct gdb_block, bytes), sizeof(struct field_span), FIELD_ARRAY,
	  PLACE_SPAN, .members = &hex_byte_field, .member_count = 1 },
};
static const struct field block_field = { .kind = FIELD_STRUCT,
					  .size = sizeof(struct gdb_block),
					  .members = block_members,
					  .member_count = ARRAY_SIZE(block_members) };

#define SPAN_OF(element)                                                                           \
	.kind = FIELD_ARRAY, .place = PLACE_SPAN, .size = sizeof(struct field_span),               \
	.members = &(element), .member_count = 1
static const struct field memory_field = { "memory", SPAN_OF(block_field) };
/* Used when the variables cover all the memory, which text output then omits. */
static const struct field quiet_memory_field = { "memory", SPAN_OF(block_field), .quiet = true };

static void add_field(struct encoder *encoder, const struct field *field, const void *data)
{
	vector_push(&encoder->shape, field);
	buffer_add(&encoder->payload, data, field->size);
}

static void add_number(struct encoder *encoder, const struct field *field, uint64_t value)
{
	add_field(encoder, field, &value);
}

/* Adds a field that points to the @size bytes that the caller adds to the tail next. */
static void add_locator(struct encoder *encoder, const struct field *field, size_t size)
{
	vector_push(&encoder->locators, encoder->payload.size);
	add_field(encoder, field, &(struct field_span){ encoder->tail.size, size });
}

static void add_text(struct encoder *encoder, const struct field *field, const char *text)
{
	if (!text)
		return;
	add_locator(encoder, field, strlen(text));
	buffer_add_text(&encoder->tail, text);
}

static void append_tail(struct encoder *encoder)
{
	struct buffer *payload = &encoder->payload;

	vector_for_each(span, &encoder->locators)
		store32(payload->data + *span, load32(payload->data + *span, false) + payload->size,
			false);
	buffer_add(payload, encoder->tail.data, encoder->tail.size);
}

static void add_memory(struct encoder *encoder, const struct tfile_frame *frame)
{
	size_t distance = frame->memory.count * sizeof(struct gdb_block);
	bool is_all_named = true;

	if (!distance)
		return;
	vector_for_each(memory, &frame->memory)
		is_all_named &= memory->named >= memory->size;
	add_locator(encoder, is_all_named ? &quiet_memory_field : &memory_field, distance);
	vector_for_each(memory, &frame->memory) {
		struct gdb_block block = { memory->address, { distance, memory->size } };

		buffer_add(&encoder->tail, &block, sizeof(block));
		distance = distance + memory->size - sizeof(block);
	}
	vector_for_each(memory, &frame->memory)
		buffer_add(&encoder->tail, memory->data, memory->size);
}

static void add_variable(struct encoder *encoder, const struct variable *variable,
			 const uint8_t *bytes)
{
	if (bytes && encoder->payload.size < MAX_EVENT_SIZE)
		add_field(encoder, variable->field, bytes);
}

static void add_site(struct encoder *encoder, struct tfile_frame *frame,
		     const struct code_site *site)
{
	uint8_t scratch[8];

	add_text(encoder, &function_field, site->function);
	add_text(encoder, &file_field, site->file);
	if (site->file)
		add_number(encoder, &line_field, site->line);
	for (size_t i = 0; i < site->local_count; i++)
		add_variable(encoder, site->locals[i],
			     local_bytes(site, site->locals[i], frame, scratch));
}

static void add_globals(struct encoder *encoder, struct tfile_frame *frame,
			struct gdb_program *program)
{
	size_t next = 0;

	vector_for_each(memory, &frame->memory) {
		next = max(next, vector_count_below(&program->globals, address, memory->address));
		for (; next < program->globals.count; next++) {
			struct global *global = &program->globals.items[next];

			if (global->address - memory->address >= memory->size)
				break;
			/* Each unit that uses an inline or common variable may describe it. */
			if (next && global[-1].address == global->address)
				continue;
			const struct variable *variable =
				programs_variable(encoder->programs, program, &global->die);

			if (variable)
				add_variable(encoder, variable,
					     frame_variable_bytes(frame, global->address,
								  variable->field->size));
		}
	}
}

/* Returns whether the frame is one of while-stepping. As in GDB, only its address can tell. */
static bool add_location(struct encoder *encoder, struct tfile_frame *frame)
{
	const struct tfile *tfile = encoder->programs->tfile;
	const struct tfile_tracepoint *first = tfile_tracepoint(tfile, frame->tracepoint),
				      *end = first;
	uint64_t pc = first->address;
	bool has_pc = frame_register(frame, tfile->pc, &pc), is_hit = !has_pc;
	const char *location = NULL;

	for (; end <= vector_last(&tfile->tracepoints) && end->number == first->number; end++) {
		is_hit |= end->address == pc;
		location = location ?: end->location;
	}
	add_text(encoder, &location_field, location);
	if (has_pc || (end == first + 1 && !first->steps)) {
		add_number(encoder, &pc_field, pc);
		add_site(encoder, frame, programs_site(encoder->programs, pc));
	}
	return first->steps && !is_hit;
}

/* Of the fields that share a name, the second is "name_2". */
static const char *unique_name(struct string_map *taken, const char *name, struct arena *arena)
{
	struct string_entry *entry = string_map_add(taken, name, strlen(name));
	size_t *uses = entry->value ?: (entry->value = arena_new(&taken->arena, size_t, 1));

	return ++*uses == 1 ? name
			    : unique_name(taken, arena_printf(arena, "%s_%zu", name, *uses), arena);
}

static struct event_class *add_class(struct encoder *encoder, const char *name, uint32_t tracepoint)
{
	struct source *source = encoder->programs->tfile->source;
	struct event_class *class = source_add_class(source, name, ROLE_EVENT, tracepoint);
	struct field *field = arena_new(&source->arena, struct field, encoder->shape.count);
	struct string_map taken = { 0 };
	uint32_t offset = 0;

	class->scopes[SCOPE_PAYLOAD] = scope_create(&source->arena, 0, field, encoder->shape.count);
	vector_for_each(model, &encoder->shape) {
		*field = **model;
		field->name = unique_name(&taken, field->name, &source->arena);
		field->offset = offset;
		offset += field++->size;
	}
	string_map_free(&taken);
	return class;
}

static struct error *find_class(struct encoder *encoder, const char *name, uint32_t tracepoint,
				const struct event_class **class)
{
	AUTO_BUFFER key = { 0 };

	buffer_add(&key, encoder->shape.items, encoder->shape.count * sizeof(void *));
	buffer_add(&key, &tracepoint, sizeof(tracepoint));
	buffer_add_text(&key, name);
	struct string_entry *entry = string_map_add(&encoder->classes, key.data, key.size);

	if (!entry->value) {
		encoder->field_count += encoder->shape.count;
		if (encoder->field_count > MAX_FIELDS)
			return error_new(
				"%s: the kinds of frame have more than the limit of %d fields in all",
				encoder->programs->tfile->file->path, MAX_FIELDS);
		entry->value = add_class(encoder, name, tracepoint);
	}
	*class = entry->value;
	return NULL;
}

struct error *encode_frame(struct encoder *encoder, struct tfile_frame *frame, struct event *event)
{
	encoder->shape.count = encoder->locators.count = 0;
	encoder->payload.size = encoder->tail.size = 0;
	add_number(encoder, &frame_field, frame->number);
	add_number(encoder, &tracepoint_field, frame->tracepoint);
	bool is_step = add_location(encoder, frame);

	vector_for_each(program, &encoder->programs->all)
		add_globals(encoder, frame, *program);
	vector_for_each(value, &frame->values)
		add_number(encoder, value->variable->field, value->value);
	if (frame->registers.size)
		add_field(encoder, encoder->programs->tfile->registers, frame->registers.data);
	add_memory(encoder, frame);
	append_tail(encoder);
	event->data = (const uint8_t *)encoder->payload.data;
	event->size = encoder->payload.size;
	return find_class(encoder, is_step ? "gdb:step" : "gdb:frame", frame->tracepoint,
			  &event->class);
}

void encoder_free(struct encoder *encoder)
{
	string_map_free(&encoder->classes);
	vector_free(&encoder->shape);
	vector_free(&encoder->locators);
	buffer_free(&encoder->payload);
	buffer_free(&encoder->tail);
}
