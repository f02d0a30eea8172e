/*
 * Turns a row into an event. Rows differ in which cells they have, so there is a class for each
 * name and shape. Each field takes eight bytes, and the texts follow.
 */
#include "formats/log/log.h"

enum {
	SLOT_SIZE = 8,
	MAX_CLASSES = 50000,
	MAX_FIELDS = 500000, /* In all classes. */
	MAX_NAME_LENGTH = 1000,
	MAX_COMM_LENGTH = 64,
	MAX_COMMS = 100000,
	MAX_CPU = 16383,
};

enum value_type {
	VALUE_TEXT,
	VALUE_UNSIGNED,
	VALUE_HEX,
	VALUE_SIGNED,
	VALUE_FLOAT,
	VALUE_BOOL,
};

static const struct field value_fields[] = {
	[VALUE_TEXT] = { .kind = FIELD_TEXT, .place = PLACE_SPAN, .size = SLOT_SIZE },
	[VALUE_UNSIGNED] = { INTEGER_FIELD(NULL, FIELD_UNSIGNED, 0, SLOT_SIZE) },
	[VALUE_HEX] = { INTEGER_FIELD(NULL, FIELD_UNSIGNED, 0, SLOT_SIZE), .display = DISPLAY_HEX },
	[VALUE_SIGNED] = { INTEGER_FIELD(NULL, FIELD_SIGNED, 0, SLOT_SIZE) },
	[VALUE_FLOAT] = { .kind = FIELD_FLOAT, .size = SLOT_SIZE },
	[VALUE_BOOL] = { INTEGER_FIELD(NULL, FIELD_BOOL, 0, 1) },
};

/* A shape is one of these for each field, and then the event's name. */
struct shape_item {
	uint16_t column, type;
};

union slot {
	uint64_t integer;
	double real;
	bool truth;
	struct field_span span;
};

static enum value_type encode_number(const struct column *column, const struct number *number,
				     union slot *slot)
{
	const __int128 exact_in_double = 1LL << 53;
	__int128 value;

	if (!number_is_whole(number) || !number_scaled(number, 0, &value) ||
	    (column->has_fraction[column->decimal_mark == ','] && value < exact_in_double &&
	     value > -exact_in_double)) {
		slot->real = number_as_double(number);
		return VALUE_FLOAT;
	}
	slot->integer = (uint64_t)value;
	if (number->is_hex)
		return VALUE_HEX;
	return column->has_negative && value <= INT64_MAX ? VALUE_SIGNED : VALUE_UNSIGNED;
}

static void warn_of_text(struct log *log, struct column *column, const char *text)
{
	if (column->has_warned)
		return;
	if (column->is_numeric) {
		log_complain(log, NOTE_WARNING,
			     "\"%.60s\" in the column \"%s\" is not a number, and is kept as text",
			     text, column->name);
		column->has_warned = true;
	} else if (column->either_mark.text && column->either_mark.line == log->row.line) {
		log_complain(
			log, NOTE_WARNING,
			"the comma of \"%.60s\" may mark decimals or thousands, so the column \"%s\" is kept as text; write it without",
			text, column->name);
		column->has_warned = true;
	}
}

static enum value_type encode_cell(struct log *log, const struct cell *cell, union slot *slot)
{
	const char *text = log->row.text.data + cell->start;
	struct column *column = cell->column;
	struct number number;

	if (cell->kind == CELL_BOOL) {
		slot->truth = *text == 't';
		return VALUE_BOOL;
	}
	if ((column->is_numeric || cell->kind == CELL_NUMBER) &&
	    cell_number(log, cell, column->decimal_mark, &number))
		return encode_number(column, &number, slot);
	if (cell->kind == CELL_UNTYPED)
		warn_of_text(log, column, text);
	slot->span = (struct field_span){ log->payload.size, strlen(text) };
	buffer_add(&log->payload, text, slot->span.size);
	return VALUE_TEXT;
}

static struct event_class *add_class(struct log *log, const char *name, size_t count)
{
	struct source *source = log->source;
	struct event_class *class = source_add_class(source, name, ROLE_EVENT, 0);
	struct field *payload = arena_new(&source->arena, struct field, 1 + count);
	struct field *fields = payload + 1;

	for (size_t i = 0; i < count; i++) {
		struct shape_item item;

		memcpy(&item, log->shape.data + i * sizeof(item), sizeof(item));
		const struct column *column = log->columns.items[item.column];

		fields[i] = value_fields[item.type];
		fields[i].name = column->name;
		fields[i].offset = i * SLOT_SIZE;
		fields[i].quiet = column->is_quiet;
		fields[i].labels = item.type == VALUE_UNSIGNED ? column->labels : NULL;
	}
	*payload = (struct field){
		.kind = FIELD_STRUCT, .place = PLACE_TAIL, .members = fields, .member_count = count
	};
	class->scopes[SCOPE_PAYLOAD] = payload;
	return class;
}

static struct error *find_class(struct log *log, const struct event_class **class)
{
	const char *cell = log_cell(log, log->name_column);
	const char *name = cell && *cell ? cell : log->default_name;
	size_t count = log->shape.size / sizeof(struct shape_item), name_start = log->shape.size;

	buffer_add(&log->shape, name, strnlen(name, MAX_NAME_LENGTH));
	struct string_entry *entry =
		string_map_add(&log->classes, log->shape.data, log->shape.size);

	if (!entry->value) {
		log->field_count += count;
		if (log->classes.by_hash.count > MAX_CLASSES || log->field_count > MAX_FIELDS)
			return error_at(
				log->input->path, log->row.offset,
				"the log has too many kinds of row: the limits are %d pairs of an event name and a set of columns, and %d fields in them all",
				MAX_CLASSES, MAX_FIELDS);
		entry->value = add_class(log, entry->text + name_start, count);
	}
	*class = entry->value;
	return NULL;
}

static int32_t id_in(const struct log *log, const struct column *column, int32_t largest)
{
	const char *text = log_cell(log, column);
	struct number number;
	__int128 value;

	if (!text || !scan_number(text, column->decimal_mark, &number) ||
	    column->has_fraction[column->decimal_mark == ','] || !number_scaled(&number, 0, &value))
		return NO_ID;
	return value >= 0 && value <= largest ? (int32_t)value : NO_ID;
}

static const char *comm_of(struct log *log)
{
	const char *text = log_cell(log, log->comm_column);

	if (!text || log->comms.by_hash.count >= MAX_COMMS)
		return NULL;
	struct string_entry *entry =
		string_map_add(&log->comms, text, strnlen(text, MAX_COMM_LENGTH));

	entry->value = entry->value ?: arena_strdup(&log->source->arena, entry->text);
	return entry->value;
}

static int by_column(const void *left, const void *right)
{
	const struct cell *a = left, *b = right;

	return three_way(a->column->index, b->column->index);
}

static void encode_fields(struct log *log)
{
	size_t count = 0, filled = 0;

	vector_sort(&log->row.cells, by_column);
	vector_for_each(cell, &log->row.cells)
		count += !cell->column->is_hidden;
	log->shape.size = log->payload.size = 0;
	buffer_commit(&log->payload,
		      buffer_reserve(&log->payload, count * SLOT_SIZE) + count * SLOT_SIZE);
	vector_for_each(cell, &log->row.cells) {
		if (cell->column->is_hidden)
			continue;
		union slot slot = { 0 };
		struct shape_item item = { cell->column->index, encode_cell(log, cell, &slot) };

		memcpy(log->payload.data + filled++ * SLOT_SIZE, &slot, SLOT_SIZE);
		buffer_add(&log->shape, &item, sizeof(item));
	}
}

struct error *log_encode_row(struct log *log)
{
	struct event event = { 0 };

	if (!times_read_row(log, &event.time))
		return NULL;
	encode_fields(log);
	TRY(find_class(log, &event.class));
	event.data = (const uint8_t *)log->payload.data;
	event.size = log->payload.size;
	event.cpu = id_in(log, log->cpu_column, MAX_CPU);
	event.pid = id_in(log, log->pid_column, INT32_MAX);
	event.tid = id_in(log, log->tid_column, INT32_MAX);
	event.comm = comm_of(log);
	log->earliest = min(log->earliest, event.time);
	log->latest = max(log->latest, event.time);
	log->event_count++;
	return store_add(log->store, &event);
}
