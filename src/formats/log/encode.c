/* Turns a row into an event. Rows differ in which cells they have, and so in their classes. */
#include "formats/log/log.h"

#define MAX_CPU 16383

static enum composed_type encode_number(const struct log_column *column,
					const struct number *number, union composed_value *value)
{
	const __int128 exact_in_double = 1LL << 53;
	__int128 whole;

	if (!number_is_whole(number) || !number_scaled(number, 0, &whole) ||
	    (column->has_fraction[column->decimal_mark == ','] && whole < exact_in_double &&
	     whole > -exact_in_double)) {
		value->real = number_as_double(number);
		return COMPOSED_FLOAT;
	}
	value->integer = (uint64_t)whole;
	if (number->is_hex)
		return COMPOSED_HEX;
	return column->has_negative && whole <= INT64_MAX ? COMPOSED_SIGNED : COMPOSED_UNSIGNED;
}

static void warn_of_text(struct log *log, struct log_column *column, const char *text)
{
	if (column->has_warned)
		return;
	if (column->is_numeric) {
		log_complain(log, NOTE_WARNING,
			     "\"%.60s\" in the column \"%s\" is not a number, and is kept as text",
			     text, column->name);
		column->has_warned = true;
	} else if (column->quantities * 2 > column->cells && is_quantity(text)) {
		log_complain(
			log, NOTE_WARNING,
			"\"%.60s\" has a unit, so the column \"%s\" is kept as text; to use it as numbers, move the unit to its title",
			text, column->name);
		column->has_warned = true;
	} else if (column->ambiguous_mark.text && column->ambiguous_mark.line == log->row.line) {
		log_complain(
			log, NOTE_WARNING,
			"the comma of \"%.60s\" may mark decimals or thousands, so the column \"%s\" is kept as text; write it without",
			text, column->name);
		column->has_warned = true;
	}
}

static enum composed_type encode_cell(struct log *log, const struct log_cell *cell,
				      union composed_value *value)
{
	const char *text = log->row.text.data + cell->start;
	struct log_column *column = cell->column;
	struct number number;

	if (cell->kind == CELL_BOOL) {
		value->truth = *text == 't';
		return COMPOSED_BOOL;
	}
	if ((column->is_numeric || cell->kind == CELL_NUMBER) &&
	    cell_number(log, cell, column->decimal_mark, &number))
		return encode_number(column, &number, value);
	if (cell->kind == CELL_UNTYPED)
		warn_of_text(log, column, text);
	value->text = text;
	return COMPOSED_TEXT;
}

static int32_t id_in(const struct log *log, const struct log_column *column, int32_t largest)
{
	const char *text = log_cell(log, column);
	struct number number;
	__int128 value;

	if (!text || !scan_number(text, column->decimal_mark, &number) ||
	    column->has_fraction[column->decimal_mark == ','] || !number_scaled(&number, 0, &value))
		return NO_ID;
	return value >= 0 && value <= largest ? (int32_t)value : NO_ID;
}

static int by_column(const void *left, const void *right)
{
	const struct log_cell *a = left, *b = right;

	return three_way(a->column->index, b->column->index);
}

static void encode_fields(struct log *log)
{
	vector_sort(&log->row.cells, by_column);
	composer_begin(&log->composer);
	vector_for_each(cell, &log->row.cells) {
		const struct log_column *column = cell->column;

		if (column->is_hidden)
			continue;
		union composed_value value = { 0 };
		struct composed_field field = { column->name,
						.type = encode_cell(log, cell, &value),
						.is_quiet = column->is_quiet };

		field.labels = field.type == COMPOSED_UNSIGNED ? column->labels : NULL;
		composer_add(&log->composer, field, value);
	}
}

struct error *log_encode_row(struct log *log)
{
	const char *name = log_cell(log, log->name_column);
	struct event event = { 0 };

	if (!times_read_row(log, &event.time))
		return NULL;
	encode_fields(log);
	if (!composer_finish(&log->composer, log->source, name && *name ? name : log->default_name,
			     &event))
		return error_at(
			log->input->path, log->row.offset,
			"the log has too many kinds of row: the limits are %d pairs of an event name and a set of columns, and %d fields in them all",
			MAX_COMPOSED_CLASSES, MAX_COMPOSED_FIELDS);
	event.cpu = id_in(log, log->cpu_column, MAX_CPU);
	event.pid = id_in(log, log->pid_column, INT32_MAX);
	event.tid = id_in(log, log->tid_column, INT32_MAX);
	event.comm = composer_comm(&log->composer, log->source, log_cell(log, log->comm_column));
	log->earliest = min(log->earliest, event.time);
	log->latest = max(log->latest, event.time);
	log->event_count++;
	return store_add(log->store, &event);
}
