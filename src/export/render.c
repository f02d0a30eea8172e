#include "export/render.h"

#include "base/escape.h"
#include "base/json_writer.h"

static void flush(struct buffer *out, FILE *file)
{
	if (file && out->size)
		fwrite(out->data, 1, out->size, file);
	if (file)
		out->size = 0;
}

static void add_json_table(struct buffer *out, const struct table *table, size_t count, FILE *file);

void add_json_cell(struct buffer *out, enum column_type type, struct cell cell)
{
	if (cell.kind == CELL_INTEGER && type == COLUMN_FLAG)
		json_flag(out, NULL, cell.integer);
	else if (cell.kind == CELL_INTEGER)
		json_integer(out, NULL, cell.integer);
	else if (cell.kind == CELL_REAL)
		json_real(out, NULL, cell.real);
	else if (cell.kind == CELL_TABLE)
		add_json_table(out, cell.table, cell.table->row_count, NULL);
	else
		json_text(out, NULL, cell.kind == CELL_TEXT ? cell.text : NULL);
}

/* People read results too, so these have a space after each comma and colon. */
static void add_spaced_key(struct buffer *out, const char *key)
{
	if (json_needs_comma(out))
		buffer_add_text(out, ", ");
	json_escaped_key(out, key);
	buffer_add_char(out, ' ');
}

static void add_json_members(struct buffer *out, const struct table *table, size_t row)
{
	for (size_t i = 0; i < table->columns.count; i++) {
		const struct column *column = &table->columns.items[i];

		if (!column->key)
			continue;
		add_spaced_key(out, column->key);
		add_json_cell(out, column->type, table_row(table, row)[i]);
	}
}

static void add_json_row(struct buffer *out, const struct table *table, size_t row, bool is_first,
			 bool on_own_line)
{
	buffer_add_text(out, is_first ? "" : ",");
	buffer_add_text(out, on_own_line ? "\n  " : is_first ? "" : " ");
	json_open(out, NULL, '{');
	add_json_members(out, table, row);
	json_close(out, '}');
}

/* With a @file, each row gets its own line, and only the last one stays in @out. */
static void add_json_table(struct buffer *out, const struct table *table, size_t count, FILE *file)
{
	if (!table->is_object)
		json_open(out, NULL, '[');
	for (size_t row = 0; row < count; row++) {
		flush(out, file);
		add_json_row(out, table, row, !row, file);
	}
	if (!table->is_object)
		buffer_add_text(out, file && count ? "\n]" : "]");
}

static void render_json(const struct result *result, const struct render_options *options,
			FILE *file)
{
	AUTO_BUFFER out = { 0 };

	json_open(&out, NULL, '{');
	add_json_members(&out, result->summary, 0);
	vector_for_each(table, &result->tables) {
		if (!(*table)->key)
			continue;
		add_spaced_key(&out, (*table)->key);
		add_json_table(&out, *table, rows_to_show(*table, options),
			       options->on_one_line ? NULL : file);
	}
	json_close_line(&out);
	flush(&out, file);
}

static void add_csv_value(struct buffer *out, enum column_type type, struct cell cell)
{
	AUTO_BUFFER nested = { 0 };

	if (cell.kind == CELL_TEXT) {
		add_csv_cell(out, cell.text, strlen(cell.text));
	} else if (cell.kind == CELL_TABLE) {
		add_json_cell(&nested, type, cell);
		add_csv_cell(out, nested.data, nested.size);
	} else if (cell.kind != CELL_NULL) {
		add_json_cell(out, type, cell);
	}
}

/* Adds the header line if @cells is NULL. */
static void add_csv_line(struct buffer *out, const struct table *table, const struct cell *cells)
{
	const char *separator = "";

	for (size_t i = 0; i < table->columns.count; i++) {
		const struct column *column = &table->columns.items[i];

		if (!column->key)
			continue;
		buffer_add_text(out, separator);
		add_csv_value(out, column->type, cells ? cells[i] : cell_text(column->key));
		separator = ",";
	}
	buffer_add_char(out, '\n');
}

static const struct table *find_main_table(const struct result *result)
{
	vector_for_each(table, &result->tables)
		if ((*table)->key && !(*table)->is_secondary)
			return *table;
	return NULL;
}

/* CSV holds only the main table. Readers would take a second one for more rows of the first. */
static void render_csv(const struct result *result, const struct render_options *options,
		       FILE *file)
{
	const struct table *table = find_main_table(result);
	AUTO_BUFFER out = { 0 };

	if (!table)
		return;
	add_csv_line(&out, table, NULL);
	for (size_t row = 0; row < rows_to_show(table, options); row++) {
		add_csv_line(&out, table, table_row(table, row));
		flush(&out, file);
	}
	flush(&out, file);
}

static struct error *finish_writing(FILE *file)
{
	return fflush(file) || ferror(file) ? error_errno("cannot write the output") : NULL;
}

struct error *render_result(struct result *result, const struct render_options *options, FILE *file)
{
	static typeof(render_text) *const renderers[] = {
		[FORM_TEXT] = render_text, [FORM_JSON] = render_json, [FORM_CSV] = render_csv
	};

	if (options->form != FORM_TEXT)
		result_end_deferral(result, true);
	if (!result->error)
		renderers[options->form](result, options, file);
	struct error *error = result->error;

	result->error = NULL;
	return error ?: finish_writing(file);
}

struct error *render_page(struct paging *paging, const struct table *page)
{
	AUTO_BUFFER out = { 0 };

	if (paging->form == FORM_TEXT) {
		if (paging->rows && page->row_count)
			fputc('\n', paging->file);
		render_text(page->result, &(struct render_options){ FORM_TEXT }, paging->file);
	} else if (!paging->pages && paging->form == FORM_CSV) {
		add_csv_line(&out, page, NULL);
	} else if (!paging->pages) {
		json_open(&out, NULL, '{');
		add_spaced_key(&out, "rows");
		json_open(&out, NULL, '[');
	}
	for (size_t row = 0; row < page->row_count; row++, paging->rows++) {
		if (paging->form == FORM_CSV)
			add_csv_line(&out, page, table_row(page, row));
		else if (paging->form == FORM_JSON)
			add_json_row(&out, page, row, !paging->rows, true);
	}
	paging->pages++;
	flush(&out, paging->file);
	return finish_writing(paging->file);
}

struct error *render_end_of_pages(struct paging *paging, const struct result *result)
{
	AUTO_BUFFER out = { 0 };

	if (paging->form == FORM_JSON) {
		buffer_add_text(&out, paging->rows ? "\n]" : "]");
		add_json_members(&out, result->summary, 0);
		json_close_line(&out);
	} else if (paging->form == FORM_TEXT && !paging->rows) {
		buffer_add_text(&out, "No rows.\n");
	}
	flush(&out, paging->file);
	return finish_writing(paging->file);
}
