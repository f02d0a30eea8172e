/* A user's statement, and the export of all tables. */
#include "base/suggest.h"
#include "sql/module.h"
#include "sql/sql.h"

/* Of SQLite's instructions, between two checks of an export's watch. */
enum {
	WATCH_PERIOD = 100000
};

struct sql_statement {
	struct database database;
	sqlite3_stmt *statement;
	string_list names;
	struct cell *row;
	struct arena texts; /* Of the row. */
};

static struct error *open_database(struct database *database, const char *path, const char *prefix)
{
	if (sqlite3_open_v2(path, &database->connection,
			    SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL))
		return error_new("%s", sqlite3_errmsg(database->connection));
	add_tables(database, database->connection, prefix);
	return NULL;
}

static void close_database(struct database *database)
{
	sqlite3_close(database->connection);
	vector_for_each(plan, &database->plans)
		plan_destroy(*plan);
	sqlite3_close(database->copies);
	vector_free(&database->plans);
	error_free(database->error);
	arena_free(&database->arena);
}

static struct error *take_error(struct database *database)
{
	struct error *error = database->error;

	database->error = NULL;
	return error ?: error_new("%s", sqlite3_errmsg(database->connection));
}

/* Whatever else could write is refused once it is compiled, and the database is in memory. */
static int authorize(void *unused, int action, const char *first, const char *second,
		     const char *database, const char *trigger)
{
	switch (action) {
	case SQLITE_ATTACH:
		return SQLITE_DENY;
	case SQLITE_PRAGMA:
		return sqlite3_stricmp(first, "table_info") ? SQLITE_DENY : SQLITE_OK;
	case SQLITE_FUNCTION:
		return sqlite3_stricmp(second, "load_extension") &&
				       sqlite3_stricmp(second, "fts3_tokenizer")
			       ? SQLITE_OK
			       : SQLITE_DENY;
	default:
		return SQLITE_OK;
	}
}

static struct error *refuse_statement(sqlite3 *connection)
{
	const char *message = sqlite3_errmsg(connection);
	bool is_table = strstr(message, "no such table: ") == message;
	bool is_column = strstr(message, "no such column: ") == message;

	if (!is_table && !is_column)
		return error_usage("the query: %s", message);
	const char *dot = strrchr(message, '.');
	struct suggestion suggestion = { dot ? dot + 1 : strchr(message, ':') + 2 };

	for (const struct sql_table *const *table = sql_tables; *table; table++) {
		if (is_table)
			suggestion_offer(&suggestion, (*table)->name);
		for (const struct sql_column *column = (*table)->columns; is_column && column->name;
		     column++)
			suggestion_offer(&suggestion, column->name);
	}
	if (suggestion.best && !strcmp(suggestion.best, suggestion.typed))
		suggestion.best = NULL;
	return error_usage("the query: %s%s", message,
			   suggestion_hint(&suggestion, "; weft sql --help lists them"));
}

static struct error *compile(struct sql_statement *it, const char *text)
{
	sqlite3 *connection = it->database.connection;
	sqlite3_stmt *second = NULL;

	if (sqlite3_prepare_v2(connection, text, -1, &it->statement, &text))
		return refuse_statement(connection);
	bool has_more = sqlite3_prepare_v2(connection, text, -1, &second, NULL) || second;

	sqlite3_finalize(second);
	if (!it->statement || has_more || !sqlite3_stmt_readonly(it->statement) ||
	    !sqlite3_column_count(it->statement))
		return error_usage(
			"the query must be one statement that only reads, such as SELECT");
	return NULL;
}

/* They are keys in JSON. */
static void name_columns(struct sql_statement *it)
{
	struct string_map seen = { 0 };

	for (int i = 0; i < sqlite3_column_count(it->statement); i++) {
		const char *plain = sqlite3_column_name(it->statement, i);
		const char *name = arena_strdup(&it->database.arena, plain);

		for (int number = 2; string_map_find(&seen, name, strlen(name)); number++)
			name = arena_printf(&it->database.arena, "%s:%d", plain, number);
		string_map_add(&seen, name, strlen(name));
		vector_push(&it->names, name);
	}
	string_map_free(&seen);
}

struct error *sql_prepare(struct query *query, const struct analysis_options *options,
			  const char *text, struct sql_statement **created)
{
	struct sql_statement *it = *created = xcalloc(1, sizeof(*it));

	it->database.context = (struct sql_context){ query, options };
	TRY(open_database(&it->database, ":memory:", ""));
	sqlite3_set_authorizer(it->database.connection, authorize, NULL);
	TRY(compile(it, text));
	name_columns(it);
	it->row = xcalloc(it->names.count, sizeof(*it->row));
	return NULL;
}

void sql_stop(struct sql_statement *it)
{
	sqlite3_reset(it->statement);
}

void sql_close(struct sql_statement *it)
{
	if (!it)
		return;
	sqlite3_finalize(it->statement);
	close_database(&it->database);
	vector_free(&it->names);
	arena_free(&it->texts);
	free(it->row);
	free(it);
}

size_t sql_column_count(const struct sql_statement *it)
{
	return it->names.count;
}

const char *sql_column_name(const struct sql_statement *it, size_t column)
{
	return it->names.items[column];
}

static struct cell cell_of_blob(struct sql_statement *it, int column)
{
	const uint8_t *bytes = sqlite3_column_blob(it->statement, column);
	size_t size = sqlite3_column_bytes(it->statement, column);
	char *hex = arena_alloc(&it->texts, 2 * size + 1);

	for (size_t i = 0; i < size; i++) {
		hex[2 * i] = "0123456789abcdef"[bytes[i] >> 4];
		hex[2 * i + 1] = "0123456789abcdef"[bytes[i] & 15];
	}
	return cell_text(hex);
}

static struct cell cell_of_column(struct sql_statement *it, int column)
{
	switch (sqlite3_column_type(it->statement, column)) {
	case SQLITE_INTEGER:
		return cell_integer(sqlite3_column_int64(it->statement, column));
	case SQLITE_FLOAT:
		return cell_real(sqlite3_column_double(it->statement, column));
	case SQLITE_BLOB:
		return cell_of_blob(it, column);
	default:
		return cell_text((const char *)sqlite3_column_text(it->statement, column));
	}
}

struct error *sql_next(struct sql_statement *it, const struct cell **row)
{
	int status = sqlite3_step(it->statement);

	*row = status == SQLITE_ROW ? it->row : NULL;
	arena_free(&it->texts);
	for (size_t i = 0; *row && i < it->names.count; i++)
		it->row[i] = cell_of_column(it, (int)i);
	return *row || status == SQLITE_DONE ? NULL : take_error(&it->database);
}

struct export
{
	struct database database;
	struct interruption watch;
};

static int should_stop(void *context)
{
	struct export *export = context;
	struct error *error = export->watch.check(export->watch.context);

	return error && database_fail(&export->database, error);
}

static struct error *copy_tables(struct export *export)
{
	sqlite3 *connection = export->database.connection;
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
	sqlite3_progress_handler(connection, WATCH_PERIOD, should_stop, export);
	return sqlite3_exec(connection, buffer_text(&sql), NULL, NULL, NULL)
		       ? take_error(&export->database)
		       : NULL;
}

struct error *sql_export(struct query *query, const struct analysis_options *options,
			 const char *path, struct interruption watch)
{
	struct export export = { { .context = { query, options, .expects_empty_tables = true } },
				 watch };
	/* SQLite would take "file:..." for a URI. */
	AUTO_FREE char *plain = xasprintf("%s%s", *path == '/' ? "" : "./", path);
	struct error *error =
		open_database(&export.database, plain, "weft_") ?: copy_tables(&export);

	close_database(&export.database);
	return error;
}
