/* Opens a connection with the tables, and carries Weft's errors past SQLite. */
#include "sql/module.h"

struct error *database_open(struct database *database, const char *path, const char *prefix)
{
	if (sqlite3_open_v2(path, &database->connection,
			    SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL))
		return error_new("%s", sqlite3_errmsg(database->connection));
	add_tables(database, database->connection, prefix);
	return NULL;
}

void database_close(struct database *database)
{
	sqlite3_close(database->connection);
	vector_for_each(plan, &database->plans)
		plan_destroy(*plan);
	sqlite3_close(database->copies);
	vector_free(&database->plans);
	error_free(database->error);
	arena_free(&database->arena);
}

struct error *database_take_error(struct database *database)
{
	return error_take(&database->error)
		       ?: error_new("%s", sqlite3_errmsg(database->connection));
}
