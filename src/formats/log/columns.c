/* The columns and the current row, which each syntax fills in. */
#include <inttypes.h>

#include "formats/log/log.h"

enum {
	MAX_COLUMNS = 10000,

	MAX_EXAMPLE_LENGTH = 60,
};

struct log_column *log_find_column(const struct log *log, const char *key)
{
	struct string_entry *entry = string_map_find(&log->columns_by_key, key, strlen(key));

	return entry ? entry->value : NULL;
}

struct log_column *log_column_named(const struct log *log, const char *name)
{
	vector_for_each(column, &log->columns)
		if ((*column)->cells && !strcasecmp((*column)->name, name))
			return *column;
	return NULL;
}

static const char *unique_name(struct log *log, const char *title, bool keeps_case)
{
	AUTO_BUFFER name = { 0 };

	add_column_name(&name, title, keeps_case);
	if (!name.size)
		buffer_add_text(&name, "column");
	while (string_map_find(&log->column_names, buffer_text(&name), name.size))
		buffer_printf(&name, "_%zu", log->columns.count + 1);
	string_map_add(&log->column_names, name.data, name.size);
	return arena_strdup(&log->source->arena, name.data);
}

struct log_column *log_column(struct log *log, const char *key, const char *title, bool keeps_case)
{
	struct log_column *column = log_find_column(log, key);

	if (column || log->failure)
		return column;
	if (log->columns.count == MAX_COLUMNS) {
		log->failure = error_at(log->input->path, log->row.offset,
					"the log has more than %d columns", MAX_COLUMNS);
		return NULL;
	}
	column = arena_new(&log->arena, struct log_column, 1);
	column->name = unique_name(log, title, keeps_case);
	column->index = log->columns.count;
	column->time_rank = time_rank(log->input->options, column->name);
	column->decimal_mark = '.';
	if (!strcasecmp(column->name, "date"))
		log->timing.date_column = column;
	vector_push(&log->columns, column);
	string_map_add(&log->columns_by_key, key, strlen(key))->value = column;
	return column;
}

bool log_next_line(struct log *log, struct lines *lines, struct line *line)
{
	if (log->failure)
		return false;
	if (lines_next(lines, line))
		return line->offset < log->readable_size;
	if (lines->has_failed && lines->offset < log->readable_size) {
		log->readable_size = lines->offset;
		error_free(log->read_error);
		log->read_error = lines_error(lines);
	}
	return false;
}

void log_begin_row(struct log *log, const struct line *line)
{
	log->row.number++;
	log->row.line = line->number;
	log->row.offset = line->offset;
	log->row.cells.count = log->row.text.size = 0;
}

void log_add_cell(struct log *log, struct log_column *column, enum cell_kind kind, const char *text,
		  size_t length)
{
	struct log_row *row = &log->row;

	if (!column || column->row_number == row->number)
		return;
	column->row_number = row->number;
	column->start = row->text.size;
	vector_push(&row->cells, (struct log_cell){ column, kind, row->text.size });
	while (length && !text[length - 1])
		length--;
	buffer_add(&row->text, text, length);
	/* A zero byte would hide the rest of the text. */
	for (size_t i = column->start; i < row->text.size; i++)
		row->text.data[i] = (char)(row->text.data[i] ?: ' ');
	buffer_add_char(&row->text, '\0');
}

void log_end_row(struct log *log)
{
	if (log->row.cells.count && !log->failure)
		log->failure = log->visit(log);
}

const char *log_cell(const struct log *log, const struct log_column *column)
{
	return column && column->row_number == log->row.number ? log->row.text.data + column->start
							       : NULL;
}

void log_complain(struct log *log, enum note_level level, const char *format, ...)
{
	AUTO_BUFFER message = { 0 };

	buffer_printf(&message, "%s: offset %" PRIu64 " (line %" PRIu64 "): ", log->input->path,
		      log->row.offset, log->row.line);
	buffer_printf_varargs(&message, format);
	if (level == NOTE_DAMAGE && !log->first_complaint)
		log->first_complaint = error_new("%s", buffer_text(&message));
	if (!log->is_surveying)
		source_note(log->source, level, "%s%s", buffer_text(&message),
			    level == NOTE_DAMAGE ? "; skipped" : "");
}

void log_keep_example(struct log *log, struct cell_example *example, const char *text)
{
	if (!example->text)
		*example =
			(struct cell_example){ arena_strndup(&log->arena, text, MAX_EXAMPLE_LENGTH),
					       log->row.line };
}
