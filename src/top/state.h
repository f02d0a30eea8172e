/* What the files of the screen share. */
#pragma once

#include "analysis/top/tables.h"
#include "top/canvas.h"
#include "top/screen.h"

enum top_page {
	PAGE_PANES,
	PAGE_DETAILS,
	PAGE_HELP,
	PAGE_MESSAGES,
};

#define MAX_COLUMNS 16

struct pane {
	int sort; /* The column. */
	bool descends, is_sorted_by_user;
	row_key selected; /* 0 to stay on the first row. */
	int scroll;
	/* As it was last drawn. */
	VECTOR(row_key) keys;
	int height, cursor;
	int widths[MAX_COLUMNS]; /* 0 for a column that is not shown. */
	enum column_type types[MAX_COLUMNS];
};

struct top_display {
	struct top *top;
	struct canvas canvas;
	struct messages *messages;

	int64_t index; /* Of the frame that is shown; -1 before a live source's first. */
	bool is_paused;
	int64_t stepped_at; /* When a recording that plays last moved on. */

	enum top_page page;
	int page_scroll;
	row_key detailed;     /* The row on the page of details. */
	char *detailed_title; /* Kept for frames in which that row is missing. */

	struct pane panes[ROW_KINDS];
	enum row_kind active;
	bool is_zoomed;
	const struct machine *machine; /* NULL for all. */
	struct buffer filter;
	bool edits_filter;
	const char *notice; /* Shown until the next key. May be NULL. */
};

/* From the top of the screen down. */
static const enum row_kind pane_order[ROW_KINDS] = { ROW_CPU, ROW_VM, ROW_DISK, ROW_THREAD };

/* Some lines of the screen. */
struct area {
	int y, height;
};

/* Amounts are sorted largest first. */
static inline bool is_amount(enum column_type type)
{
	return type != COLUMN_TEXT && type != COLUMN_ID;
}

/* keys.c */
/* Returns false to quit. */
bool press_key(struct top_display *display, int key);
void show_frame(struct top_display *display, int64_t index);

/* draw.c */
void draw(struct top_display *display);

/* panes.c */
/* Draws a graph that ends at the frame that is shown. */
void draw_history(const struct top_display *display, int y, int x, int width, row_key key,
		  enum top_measure measure);
void draw_panes(struct top_display *display, const struct top_frame *frame, struct area area);

/* pages.c */
void draw_details(struct top_display *display, const struct top_frame *frame, struct area area);
void draw_help(struct top_display *display, struct area area);
void draw_messages(struct top_display *display, struct area area);
