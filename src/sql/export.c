/* Copies every table into a database file. */
#include "sql/module.h"
#include "sql/sql.h"

/* Of SQLite's instructions, between two checks for an interruption. */
enum {
	CHECK_PERIOD = 100000
};

struct copying {
	struct database database;
	struct interruption interruption;
};

static int should_stop(void *context)
{
	struct copying *copying = context;
	struct error *error = copying->interruption.check(copying->interruption.context);

	return error && database_fail(&copying->database, error);
}

static struct error *copy_tables(struct copying *copying)
{
	sqlite3 *connection = copying->database.connection;
	AUTO_BUFFER sql = { 0 };

	/* A file that is not finished is thrown away, so it needs no journal. */
	buffer_printf(&sql, "PRAGMA journal_mode = OFF; BEGIN; PRAGMA user_version = %d;",
		      SQL_SCHEMA_VERSION);
	for (const struct sql_table *const *table = sql_tables; *table; table++) {
		buffer_printf(&sql, "CREATE TABLE %s", (*table)->name);
		add_column_list(&sql, *table);
		buffer_printf(&sql, "; INSERT INTO %s SELECT * FROM weft_%s;", (*table)->name,
			      (*table)->name);
	}
	buffer_add_text(&sql, "COMMIT");
	sqlite3_progress_handler(connection, CHECK_PERIOD, should_stop, copying);
	return sqlite3_exec(connection, buffer_text(&sql), NULL, NULL, NULL)
		       ? database_take_error(&copying->database)
		       : NULL;
}

struct error *sql_export(struct query *query, const struct analysis_options *options,
			 const char *path, struct interruption interruption)
{
	struct copying copying = {
		.database.context = { query, options, .expects_empty_tables = true },
		.interruption = interruption,
	};
	/* SQLite would take "file:..." for a URI. */
	AUTO_FREE char *plain = xasprintf("%s%s", *path == '/' ? "" : "./", path);
	struct error *error =
		database_open(&copying.database, plain, "weft_") ?: copy_tables(&copying);

	database_close(&copying.database);
	return error;
}
