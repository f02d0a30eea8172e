/*
 * Lists are the tables whose rows each belong to one trace, such as slow items and findings. A
 * merged list keeps its MAX_LIST_ITEMS heaviest rows, so the order of merging does not matter.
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

struct merged_list {
	const char *key, *title, *if_empty; /* As in struct table. */
	bool is_secondary;
	VECTOR(struct column) columns;
	int64_t count; /* Of all items, including those that were dropped. */
	VECTOR(struct list_item) items;
};

/* Zeroed, there are none. */
struct merged_lists {
	VECTOR(struct merged_list *) all;
	struct arena arena;
};

/*
 * Finds the one with @like's key, or adds an empty copy. Either may have more columns at its end.
 * Returns NULL if they differ otherwise.
 */
struct merged_list *lists_find_or_add(struct merged_lists *lists, const struct merged_list *like);
/* Copies @cells, of which none is a table. It leaves list.count alone. */
void list_add(struct merged_list *list, const struct trace_label *trace, int64_t rank,
	      const struct cell *cells);
/* Adds all of @table, if it is not NULL, but for the columns that hold tables. */
void lists_add_table(struct merged_lists *lists, const struct trace_label *trace,
		     const struct table *table);
/* Sorts each list, heaviest first, and drops what is past MAX_LIST_ITEMS. */
void lists_sort_and_trim(struct merged_lists *lists);
void lists_free(struct merged_lists *lists);

/* -1 if there is none. */
int list_column(const struct merged_list *list, const char *key);

/* The stored name of a type, and back. An unknown one is text. */
const char *column_kind_name(enum column_type type);
enum column_type column_kind(const char *name);

static inline const char *copy_text(struct arena *arena, const char *text)
{
	return text ? arena_strdup(arena, text) : NULL;
}
