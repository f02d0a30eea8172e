#include "analysis/partial/lists.h"

/* With their text, in one allocation. */
static struct cell *copy_cells(const struct cell *cells, size_t count)
{
	size_t size = count * sizeof(*cells);

	for (size_t i = 0; i < count; i++)
		size += cells[i].kind == CELL_TEXT ? strlen(cells[i].text) + 1 : 0;
	struct cell *copy = xmalloc(size);
	char *text = (char *)(copy + count);

	for (size_t i = 0; i < count; i++) {
		copy[i] = cells[i].kind == CELL_TEXT ? cell_text(text) : cells[i];
		if (cells[i].kind == CELL_TEXT)
			text = stpcpy(text, cells[i].text) + 1;
	}
	return copy;
}

static bool share_first_columns(const struct merged_list *a, const struct merged_list *b)
{
	for (size_t i = 0; i < min(a->columns.count, b->columns.count); i++)
		if (strcmp(a->columns.items[i].key, b->columns.items[i].key) != 0)
			return false;
	return true;
}

/* A later release may add columns at the end. The items of an earlier one have nulls there. */
static struct merged_list *add_new_columns(struct merged_lists *lists, struct merged_list *list,
					   const struct merged_list *like)
{
	size_t count = list->columns.count;

	for (size_t i = count; i < like->columns.count; i++) {
		const struct column *column = &like->columns.items[i];
		/* Whether machines are shown depends on all the traces. */
		const char *title = strcmp(column->key, "machine") != 0 ? column->title : NULL;

		vector_push(&list->columns,
			    (struct column){ copy_text(&lists->arena, column->key),
					     copy_text(&lists->arena, title), column->type });
	}
	if (count == list->columns.count)
		return list;
	vector_for_each(item, &list->items) {
		struct cell cells[MAX_LIST_COLUMNS] = { 0 }, *old = item->cells;

		memcpy(cells, old, count * sizeof(*cells));
		item->cells = copy_cells(cells, list->columns.count);
		free(old);
	}
	return list;
}

struct merged_list *lists_find_or_add(struct merged_lists *lists, const struct merged_list *like)
{
	vector_for_each(list, &lists->all)
		if (!strcmp((*list)->key, like->key))
			return share_first_columns(*list, like)
				       ? add_new_columns(lists, *list, like)
				       : NULL;
	struct merged_list *list = arena_new(&lists->arena, struct merged_list, 1);

	*list = (struct merged_list){ copy_text(&lists->arena, like->key),
				      copy_text(&lists->arena, like->title),
				      copy_text(&lists->arena, like->if_empty),
				      like->is_secondary };
	return vector_push(&lists->all, add_new_columns(lists, list, like));
}

int list_column(const struct merged_list *list, const char *key)
{
	vector_for_each(column, &list->columns)
		if (!strcmp(column->key, key))
			return (int)(column - list->columns.items);
	return -1;
}

static int greatest_first(const void *left, const void *right)
{
	const struct list_item *a = left, *b = right;

	return three_way(b->weight, a->weight) ?: compare_traces(a->trace, b->trace) ?: three_way(a->rank, b->rank);
}

static void shorten(struct merged_list *list, size_t count)
{
	while (list->items.count > count)
		free(list->items.items[--list->items.count].cells);
}

static void keep_greatest(struct merged_list *list)
{
	vector_sort(&list->items, greatest_first);
	shorten(list, MAX_LIST_ITEMS);
}

void list_add(struct merged_list *list, const struct trace_label *trace, int64_t rank,
	      const struct cell *cells)
{
	int column = max(list_column(list, "duration_ns"), list_column(list, "count"));
	bool has_weight = column >= 0 && cells[column].kind == CELL_INTEGER;

	vector_push(&list->items,
		    (struct list_item){ trace, rank, has_weight ? cells[column].integer : 0,
					copy_cells(cells, list->columns.count) });
	if (list->items.count / 2 >= MAX_LIST_ITEMS)
		keep_greatest(list);
}

void lists_add_table(struct merged_lists *lists, const struct trace_label *trace,
		     const struct table *table)
{
	if (!table)
		return;
	struct merged_list like = { table->key, table->title, table->if_empty,
				    table->is_secondary };
	size_t places[MAX_LIST_COLUMNS];
	struct cell cells[MAX_LIST_COLUMNS] = { 0 };

	vector_for_each(column, &table->columns) {
		if (!column->key || column->type >= COLUMN_LIST)
			continue;
		places[like.columns.count] = column - table->columns.items;
		vector_push(&like.columns, *column);
	}
	struct merged_list *list = lists_find_or_add(lists, &like);

	for (size_t row = 0; list && row < table->row_count; row++, list->count++) {
		for (size_t i = 0; i < like.columns.count; i++)
			cells[i] = table_row(table, row)[places[i]];
		list_add(list, trace, (int64_t)row, cells);
	}
	vector_free(&like.columns);
}

static int display_order(const struct merged_list *list)
{
	return !strcmp(list->key, "slow") ? -1 : !strcmp(list->key, "findings");
}

static int compare_lists(const void *left, const void *right)
{
	const struct merged_list *a = *(struct merged_list *const *)left,
				 *b = *(struct merged_list *const *)right;

	return three_way(display_order(a), display_order(b)) ?: strcmp(a->key, b->key);
}

void lists_sort_and_trim(struct merged_lists *lists)
{
	vector_sort(&lists->all, compare_lists);
	vector_for_each(list, &lists->all)
		keep_greatest(*list);
}

void lists_free(struct merged_lists *lists)
{
	vector_for_each(list, &lists->all) {
		shorten(*list, 0);
		vector_free(&(*list)->items);
		vector_free(&(*list)->columns);
	}
	vector_free(&lists->all);
	arena_free(&lists->arena);
}

static const char *const kind_names[] = {
	[COLUMN_TEXT] = "text",		[COLUMN_ID] = "id",	[COLUMN_COUNT] = "count",
	[COLUMN_DURATION] = "duration", [COLUMN_TIME] = "time", [COLUMN_DATE] = "date",
	[COLUMN_BYTES] = "bytes",
};

const char *column_kind_name(enum column_type type)
{
	return kind_names[type < ARRAY_SIZE(kind_names) ? type : COLUMN_TEXT];
}

enum column_type column_kind(const char *name)
{
	for (size_t type = 0; type < ARRAY_SIZE(kind_names); type++)
		if (!strcmp(kind_names[type], name))
			return type;
	return COLUMN_TEXT;
}
