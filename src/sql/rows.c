/* A statement's rows, as a result's table. */
#include "sql/sql.h"

struct table *sql_add_table(const struct sql_statement *statement, struct result *result)
{
	struct table *table = result_add_table(result, "rows", NULL, 0);

	for (size_t i = 0; i < sql_column_count(statement); i++) {
		const char *name = sql_column_name(statement, i);

		vector_push(&table->columns, (struct column){ name, name, COLUMN_ID });
	}
	table->shows_all = table->shows_nulls = true;
	return table;
}

struct error *sql_fill_table(struct sql_statement *statement, struct table *table, size_t count)
{
	const struct cell *row;

	while (table->row_count < count && !table->result->error) {
		TRY(sql_next(statement, &row));
		if (!row)
			break;
		for (size_t i = 0; i < table->columns.count; i++)
			if (row[i].kind == CELL_TEXT)
				table->columns.items[i].type = COLUMN_TEXT;
		table_add_row(table, row);
	}
	return NULL;
}
