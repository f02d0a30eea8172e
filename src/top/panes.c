/* The tables of one frame, one above the other, each row with a graph. */
#include "export/render.h"
#include "top/state.h"

enum {
	WIDEST_TEXT = 24,
	NARROWEST_TEXT = 8,
	WIDE_SCREEN = 110,
	WIDEST_TABLE = 130,
	TALL_AREA = 25, /* From this height on, each pane has a blank line above it. */
	FEW_CPUS = 8,
};

static const struct {
	enum top_measure measure;
	const char *title;
} graphs[ROW_KINDS] = {
	[ROW_THREAD] = { MEASURE_BUSY, "CPU" },
	[ROW_CPU] = { MEASURE_BUSY, "Busy" },
	[ROW_VM] = { MEASURE_STOLEN, "Stolen" },
	[ROW_DISK] = { MEASURE_REQUESTS, "I/O" },
};

/* A table as a pane shows it. */
struct pane_listing {
	enum row_kind kind;
	struct pane *pane;
	struct table *table;
	VECTOR(size_t) rows; /* Those that the filter lets through. */
};

void draw_history(const struct top_display *display, int y, int x, int width, row_key key,
		  enum top_measure measure)
{
	width = min(width, (int)MAX_GRAPH_WIDTH);
	struct top_graph graph = { key, NULL, measure, display->index - width + 1, width };

	top_plot(display->top, &graph);
	canvas_graph(&display->canvas, y, x, &graph, NO_FOCUS);
}

static int graph_width(const struct canvas *canvas)
{
	return canvas->width < 70	     ? 0
	       : canvas->width < WIDE_SCREEN ? 12
					     : max(canvas->width / 6, canvas->width - WIDEST_TABLE);
}

static int column_gap(const struct canvas *canvas)
{
	return canvas->width < WIDE_SCREEN ? 1 : 2;
}

static const char *cell_as_text(struct buffer *text, const struct table *table, size_t row,
				size_t column)
{
	text->size = 0;
	add_cell_text(text, table->columns.items[column].type, table_row(table, row)[column]);
	return buffer_text(text);
}

static bool fits_filter(const struct table *table, size_t row, const char *filter)
{
	AUTO_BUFFER text = { 0 };

	for (size_t i = 0; i < table->columns.count; i++)
		if (table->columns.items[i].title && !is_amount(table->columns.items[i].type) &&
		    strcasestr(cell_as_text(&text, table, row, i), filter))
			return true;
	return false;
}

static void list_rows(struct top_display *display, struct pane_listing *listing)
{
	struct pane *pane = listing->pane;
	struct table *table = listing->table;
	bool is_filtered = display->filter.size && listing->kind == display->active;

	/* With many CPUs not all of them fit, so the busiest come first. */
	if (listing->kind == ROW_CPU && !pane->is_sorted_by_user) {
		pane->descends = table->row_count > FEW_CPUS;
		pane->sort = table_find_column(table, pane->descends ? "busy" : "cpu");
	}
	if (pane->is_sorted_by_user || pane->descends)
		table_sort_by(table, pane->sort, pane->descends);
	pane->keys.count = 0;
	pane->cursor = 0;
	for (size_t row = 0; row < table->row_count; row++) {
		row_key key = table_row(table, row)->integer;

		if (is_filtered && !fits_filter(table, row, buffer_text(&display->filter)))
			continue;
		if (key == pane->selected)
			pane->cursor = (int)pane->keys.count;
		vector_push(&pane->keys, key);
		vector_push(&listing->rows, row);
	}
}

/* Deals out the lines in turns. The threads' pane gets two a turn, and the others one if needed. */
static void share_lines(const struct top_display *display, struct pane_listing *listings, int lines,
			int spacing)
{
	bool is_shown[ROW_KINDS];

	for (enum row_kind kind = 0; kind < ROW_KINDS; kind++) {
		is_shown[kind] = kind == display->active ||
				 (!display->is_zoomed && lines >= 2 * ROW_KINDS &&
				  (kind == ROW_THREAD || listings[kind].rows.count));
		listings[kind].pane->height = is_shown[kind];
	}
	for (enum row_kind kind = 0; kind < ROW_KINDS; kind++)
		lines -= (2 + spacing) * is_shown[kind];
	for (int before = lines + 1; lines < before;) {
		before = lines;
		for (enum row_kind kind = 0; kind < ROW_KINDS; kind++) {
			struct pane *pane = listings[kind].pane;
			int wanted = kind == ROW_THREAD ? 2 : pane->height < (int)pane->keys.count;
			int given = is_shown[kind] ? min(wanted, lines) : 0;

			pane->height += given;
			lines -= given;
		}
	}
}

/* Enough for most values, so that the columns stay where they are from frame to frame. */
static int usual_width(enum column_type type)
{
	return type == COLUMN_DURATION ? 7 : type == COLUMN_BYTES ? 8 : type == COLUMN_ID ? 3 : 6;
}

static int measure_column(const struct pane_listing *listing, size_t column)
{
	const struct column *info = &listing->table->columns.items[column];
	const struct pane *pane = listing->pane;
	bool is_name = listing->kind == ROW_THREAD && info->key && !strcmp(info->key, "comm");
	int width = is_name ? 15 : usual_width(info->type);
	bool has_value = !listing->table->row_count || listing->kind == ROW_DISK;
	AUTO_BUFFER text = { 0 };

	for (size_t row = 0; row < listing->table->row_count && !has_value; row++)
		has_value = table_row(listing->table, row)[column].kind != CELL_NULL;
	if (!info->title || !has_value)
		return 0;
	for (int i = pane->scroll; i < min(pane->scroll + pane->height, (int)listing->rows.count);
	     i++)
		width = max(width, canvas_measure(cell_as_text(&text, listing->table,
							       listing->rows.items[i], column)));
	/* With room for the mark of the sorted column. */
	return max(min(width, (int)WIDEST_TEXT), (int)strlen(info->title) + 1);
}

static int total_width(const struct pane *pane, int gap)
{
	int total = 0;

	for (int i = 0; i < MAX_COLUMNS; i++)
		total += pane->widths[i] ? pane->widths[i] + gap : 0;
	return total;
}

static void drop_columns(struct pane *pane, int kept, int room, int gap)
{
	for (int i = MAX_COLUMNS - 1; i >= kept && total_width(pane, gap) > room; i--)
		if (i != pane->sort)
			pane->widths[i] = 0;
}

/* To make room, drops the minor columns, then shortens names, and then drops other columns. */
static void fit_columns(const struct pane_listing *listing, int room, int gap)
{
	struct pane *pane = listing->pane;
	int count = (int)listing->table->columns.count;
	int first_minor = table_find_column(listing->table,
					    listing->kind == ROW_THREAD ? "max_wait_ns" : "exits");

	for (int i = 0; i < count; i++) {
		pane->widths[i] = measure_column(listing, i);
		pane->types[i] = listing->table->columns.items[i].type;
	}
	drop_columns(pane, listing->kind == ROW_THREAD ? first_minor : max(first_minor + 2, 7),
		     room, gap);
	for (int i = 0; i < count; i++)
		if (pane->types[i] == COLUMN_TEXT && pane->widths[i] > NARROWEST_TEXT)
			pane->widths[i] =
				max(pane->widths[i] - max(total_width(pane, gap) - room, 0),
				    (int)NARROWEST_TEXT);
	drop_columns(pane, 4, room, gap);
}

static void draw_cell(const struct canvas *canvas, int y, int x, int width, enum column_type type,
		      enum canvas_style style, const char *text)
{
	int padding = type == COLUMN_TEXT ? 0 : max(width - canvas_measure(text), 0);

	canvas_text(canvas, y, x + padding, width - padding, style, text);
}

static void draw_heading(const struct top_display *display, const struct pane_listing *listing,
			 int y)
{
	const struct canvas *canvas = &display->canvas;
	const struct pane *pane = listing->pane;
	enum canvas_style style =
		listing->kind == display->active ? STYLE_ACTIVE_HEADING : STYLE_HEADING;
	const char *mark =
		canvas->has_unicode ? (pane->descends ? "▼" : "▲") : (pane->descends ? "v" : "^");
	int graph_x = canvas->width - graph_width(canvas);

	canvas_fill(canvas, y, style);
	for (int i = 0, x = 0; i < MAX_COLUMNS; i++) {
		if (!pane->widths[i])
			continue;
		AUTO_FREE char *title = xasprintf("%s%s", listing->table->columns.items[i].title,
						  i == pane->sort ? mark : "");

		draw_cell(canvas, y, x, pane->widths[i], pane->types[i], style, title);
		x += pane->widths[i] + column_gap(canvas);
	}
	int hidden = (int)pane->keys.count - pane->scroll - pane->height;
	AUTO_FREE char *more = hidden > 0 ? xasprintf(" +%d", hidden) : xstrdup("");
	AUTO_FREE char *title = xasprintf("%s graph", graphs[listing->kind].title);
	int more_x = canvas->width - (int)strlen(more);

	if (!graph_width(canvas))
		return;
	canvas_text(canvas, y, graph_x, more_x - graph_x, style,
		    graph_x + (int)strlen(title) <= more_x ? title : graphs[listing->kind].title);
	canvas_text(canvas, y, more_x, canvas->width, style, more);
}

static void draw_row(const struct top_display *display, const struct pane_listing *listing, int at,
		     int y)
{
	const struct canvas *canvas = &display->canvas;
	const struct pane *pane = listing->pane;
	bool is_selected = listing->kind == display->active && at == pane->cursor;
	enum canvas_style style = is_selected ? STYLE_REVERSE : STYLE_PLAIN;
	AUTO_BUFFER text = { 0 };

	canvas_fill(canvas, y, style);
	for (int i = 0, x = 0; i < MAX_COLUMNS; i++) {
		if (!pane->widths[i])
			continue;
		draw_cell(canvas, y, x, pane->widths[i], pane->types[i], style,
			  cell_as_text(&text, listing->table, listing->rows.items[at], i));
		x += pane->widths[i] + column_gap(canvas);
	}
	draw_history(display, y, canvas->width - graph_width(canvas), graph_width(canvas),
		     pane->keys.items[at], graphs[listing->kind].measure);
}

static void draw_pane(const struct top_display *display, const struct pane_listing *listing, int y)
{
	const struct canvas *canvas = &display->canvas;
	struct pane *pane = listing->pane;
	int count = (int)pane->keys.count;

	pane->scroll = min(max(pane->scroll, pane->cursor - pane->height + 1), pane->cursor);
	pane->scroll = max(min(pane->scroll, count - pane->height), 0);
	fit_columns(listing, canvas->width - graph_width(canvas), column_gap(canvas));
	draw_heading(display, listing, y++);
	if (!count)
		canvas_text(canvas, y, 0, canvas->width, STYLE_FAINT,
			    listing->table->row_count ? "Nothing fits the filter; Esc clears it."
						      : "Nothing was seen in this interval.");
	for (int at = pane->scroll; at < min(count, pane->scroll + pane->height); at++)
		draw_row(display, listing, at, y++);
}

void draw_panes(struct top_display *display, const struct top_frame *frame, struct area area)
{
	struct result *result = top_tables(display->top, frame, display->machine);
	struct pane_listing listings[ROW_KINDS];
	int spacing = area.height >= TALL_AREA;

	for (enum row_kind kind = 0; kind < ROW_KINDS; kind++) {
		listings[kind] = (struct pane_listing){ kind, &display->panes[kind],
							result->tables.items[kind] };
		list_rows(display, &listings[kind]);
	}
	share_lines(display, listings, area.height, spacing);
	for (size_t i = 0; i < ROW_KINDS; i++) {
		struct pane_listing *listing = &listings[pane_order[i]];

		if (listing->pane->height) {
			draw_pane(display, listing, area.y + spacing);
			area.y += spacing + 1 + listing->pane->height;
		}
		vector_free(&listing->rows);
	}
	result_destroy(result);
}
