/* A result as aligned text, JSON or CSV. */
#pragma once

#include <stdio.h>

#include "export/output_form.h"
#include "table/result.h"

/* Text shows this many rows of a table unless told otherwise. */
#define DEFAULT_ROW_LIMIT 40

struct render_options {
	enum output_form form;
	bool has_limit;
	uint64_t limit;	  /* The most rows in each table, or 0 for all. */
	bool on_one_line; /* JSON on one line, for a stream of results. */
};

MUST_CHECK struct error *render_result(struct result *result, const struct render_options *options,
				       FILE *file);

/* Writes the table "rows" a page at a time, when it is too long to keep in memory. */
struct paging {
	enum output_form form;
	FILE *file;
	uint64_t pages, rows; /* How many have been written. */
};

MUST_CHECK struct error *render_page(struct paging *paging, const struct table *page);
/* Ends the output with @result's summary. At least one page must have been written. */
MUST_CHECK struct error *render_end_of_pages(struct paging *paging, const struct result *result);

/* Writes @result as aligned text, without checking for errors. */
void render_text(const struct result *result, const struct render_options *options, FILE *file);
/* Adds one row as a line: its time, duration and key, then the other cells with their titles. */
void add_row_as_line(struct buffer *out, const struct table *table, size_t row);
/* As a person reads it: "12.3 ms". Control characters are escaped. */
void add_cell_text(struct buffer *out, enum column_type type, struct cell cell);
void add_json_cell(struct buffer *out, enum column_type type, struct cell cell);

static inline size_t rows_to_show(const struct table *table, const struct render_options *options)
{
	uint64_t limit = options->has_limit ? options->limit : 0;

	if (!options->has_limit && options->form == FORM_TEXT && !table->is_log &&
	    !table->shows_all)
		limit = DEFAULT_ROW_LIMIT;

	return limit ? min((uint64_t)table->row_count, limit) : table->row_count;
}
