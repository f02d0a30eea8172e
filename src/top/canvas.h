/* Text and graphs on the screen. Nothing here wraps, and control characters are replaced. */
#pragma once

#include "analysis/top/figures.h"

enum canvas_style {
	STYLE_PLAIN,
	STYLE_FAINT,
	STYLE_STRONG,
	STYLE_REVERSE, /* The title, and the selected row. */
	STYLE_HEADING,
	STYLE_ACTIVE_HEADING,
	STYLE_GRAPH,
	STYLE_WARNING,
	STYLE_COUNT,
};

struct canvas {
	int width, height;
	bool has_unicode;
	unsigned styles[STYLE_COUNT];
};

/* After curses has started. */
void canvas_init(struct canvas *canvas);
/* Starts a picture of the terminal's present size. */
void canvas_begin(struct canvas *canvas);
void canvas_show(const struct canvas *canvas);

/* The columns that @text takes. */
int canvas_measure(const char *text);
/* Writes at most @room columns, with a mark if that cuts it. Returns the column after it. */
int canvas_text(const struct canvas *canvas, int y, int x, int room, enum canvas_style style,
		const char *text);
void canvas_fill(const struct canvas *canvas, int y, enum canvas_style style);
/* The level of the frame @marked stands out. */
void canvas_graph(const struct canvas *canvas, int y, int x, const struct top_graph *graph,
		  int64_t marked);
