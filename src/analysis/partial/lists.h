/*
 * The tables of a result whose rows belong to one trace each: slow items, findings and the like.
 * Each keeps its greatest rows, which are the same in whatever order they come.
 */
#pragma once

#include "table/groups.h"

#define MAX_LIST_ITEMS 10000
#define MAX_LIST_COLUMNS 32
#define MAX_LISTS 16

struct list_item {
	const struct trace_label *trace;
	int64_t rank;	/* In its trace's own list. */
	int64_t weight; /* Its duration, or else its count. */
	struct cell *cells;
};

struct list {
	const char *key, *title, *if_empty; /* As in struct table. */
	bool is_secondary;
	VECTOR(struct column) columns;
	int64_t count; /* With those that were not kept. */
	VECTOR(struct list_item) items;
};

/* Zeroed, there are none. */
struct lists {
	VECTOR(struct list *) all;
	struct arena arena;
};

/*
 * Finds the one with @like's key, or adds an empty copy. Either may have more columns at its end.
 * Returns NULL if they differ otherwise.
 */
struct list *lists_open(struct lists *lists, const struct list *like);
/* Copies @cells, of which none is a table. It leaves list.count alone. */
void list_add(struct list *list, const struct trace_label *trace, int64_t rank,
	      const struct cell *cells);
/* Adds all of @table, if it is not NULL, but for the columns that hold tables. */
void lists_add_table(struct lists *lists, const struct trace_label *trace,
		     const struct table *table);
/* Leaves the greatest of each, greatest first. */
void lists_settle(struct lists *lists);
void lists_free(struct lists *lists);

/* -1 if there is none. */
int list_column(const struct list *list, const char *key);

/* The stored name of a type, and back. An unknown one is text. */
const char *column_kind_name(enum column_type type);
enum column_type column_kind(const char *name);
