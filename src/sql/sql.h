/*
 * SQL over a timeline, with SQLite. The tables are virtual: each scan reads the timeline, and keeps
 * no rows. Only a table that a join scans repeatedly is copied, to a temporary file.
 */
#pragma once

#include "analysis/analysis.h"

/* A database's user_version. It rises when a column is removed or changes its meaning. */
#define SQL_SCHEMA_VERSION 1

struct sql_statement;

/* Only a single statement that reads is accepted. Close @statement even if this fails. */
MUST_CHECK struct error *sql_prepare(struct query *query, const struct analysis_options *options,
				     const char *text, struct sql_statement **statement);
void sql_close(struct sql_statement *statement);

/* Adds an empty table "rows" with the statement's columns. It borrows their unique names. */
struct table *sql_add_table(const struct sql_statement *statement, struct result *result);
/* Adds the next rows until @table has @count, or there are no more. */
MUST_CHECK struct error *sql_fill_table(struct sql_statement *statement, struct table *table,
					size_t count);
/* Ends the scans that are still open, so that the query's losses are complete. */
void sql_stop(struct sql_statement *statement);

/* Writes every table to the empty file at @path. */
MUST_CHECK struct error *sql_export(struct query *query, const struct analysis_options *options,
				    const char *path, struct interruption interruption);
