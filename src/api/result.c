/* Results and their tables. A struct weft_table is a struct table. */
#include "api/handles.h"

static void keep_name(struct result *result, const char **name)
{
	if (*name)
		*name = string_map_add(&result->strings, *name, strlen(*name))->text;
}

static void keep_names(struct table *table)
{
	keep_name(table->result, &table->key);
	keep_name(table->result, &table->title);
	keep_name(table->result, &table->if_empty);
	vector_for_each(column, &table->columns) {
		keep_name(table->result, &column->key);
		keep_name(table->result, &column->title);
	}
}

struct weft_result *publish_result(struct result *result, struct render_options render)
{
	struct weft_result *published = xmalloc(sizeof(*published));

	vector_for_each(table, &result->tables)
		keep_names(*table);
	vector_for_each(table, &result->nested)
		keep_names(*table);
	*published = (struct weft_result){ result, render };
	return published;
}

void weft_result_free(struct weft_result *result)
{
	if (result)
		result_destroy(result->result);
	free(result);
}

struct weft_error *weft_result_print(const struct weft_result *result, FILE *file)
{
	USE_C_LOCALE;

	return publish_error(render_result(result->result, &result->render, file));
}

struct weft_error *weft_result_render(const struct weft_result *result, char **text)
{
	size_t size;
	FILE *file = open_memstream(text, &size);

	if (!file) {
		*text = NULL;
		return publish_error(error_errno("cannot render the result"));
	}
	struct weft_error *error = weft_result_print(result, file);

	fclose(file);
	if (error) {
		free(*text);
		*text = NULL;
	}
	return error;
}

const struct weft_table *weft_result_summary(const struct weft_result *result)
{
	return (const struct weft_table *)result->result->summary;
}

const char *weft_result_table_name(const struct weft_result *result, size_t index)
{
	vector_for_each(table, &result->result->tables)
		if ((*table)->key && !index--)
			return (*table)->key;
	return NULL;
}

const struct weft_table *weft_result_table(const struct weft_result *result, const char *name)
{
	return (const struct weft_table *)result_find(result->result, name);
}

size_t weft_table_row_count(const struct weft_table *table)
{
	return table ? ((const struct table *)table)->row_count : 0;
}

const char *weft_table_column_name(const struct weft_table *handle, size_t index)
{
	const struct table *table = (const struct table *)handle;

	for (size_t i = 0; table && i < table->columns.count; i++)
		if (table->columns.items[i].key && !index--)
			return table->columns.items[i].key;
	return NULL;
}

static struct cell find_cell(const struct weft_table *handle, size_t row, const char *name)
{
	const struct table *table = (const struct table *)handle;

	if (row >= weft_table_row_count(handle))
		return cell_null();
	vector_for_each(column, &table->columns)
		if (column->key && !strcmp(column->key, name))
			return table_row(table, row)[column - table->columns.items];
	return cell_null();
}

bool weft_table_integer(const struct weft_table *table, size_t row, const char *column,
			int64_t *value)
{
	struct cell cell = find_cell(table, row, column);

	if (cell.kind == CELL_INTEGER)
		*value = cell.integer;
	return cell.kind == CELL_INTEGER;
}

bool weft_table_real(const struct weft_table *table, size_t row, const char *column, double *value)
{
	struct cell cell = find_cell(table, row, column);

	if (cell.kind != CELL_INTEGER && cell.kind != CELL_REAL)
		return false;
	*value = cell.kind == CELL_REAL ? cell.real : (double)cell.integer;
	return true;
}

const char *weft_table_text(const struct weft_table *table, size_t row, const char *column)
{
	struct cell cell = find_cell(table, row, column);

	return cell.kind == CELL_TEXT ? cell.text : NULL;
}

const struct weft_table *weft_table_nested(const struct weft_table *table, size_t row,
					   const char *column)
{
	struct cell cell = find_cell(table, row, column);

	return cell.kind == CELL_TABLE ? (const struct weft_table *)cell.table : NULL;
}
