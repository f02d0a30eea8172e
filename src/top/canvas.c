#include "top/canvas.h"

#include <curses.h>
#include <langinfo.h>
#include <wchar.h>

static unsigned colored(short pair, short foreground, short background)
{
	init_pair(pair, foreground, background);
	return COLOR_PAIR(pair);
}

void canvas_init(struct canvas *canvas)
{
	const char *no_color = getenv("NO_COLOR");
	unsigned *styles = canvas->styles;

	*canvas = (struct canvas){ .has_unicode = !strcmp(nl_langinfo(CODESET), "UTF-8") };
	styles[STYLE_FAINT] = A_DIM;
	styles[STYLE_STRONG] = styles[STYLE_WARNING] = A_BOLD;
	styles[STYLE_REVERSE] = A_REVERSE;
	styles[STYLE_HEADING] = A_UNDERLINE;
	styles[STYLE_ACTIVE_HEADING] = A_UNDERLINE | A_BOLD;
	if ((no_color && *no_color) || !has_colors())
		return;
	start_color();
	use_default_colors();
	styles[STYLE_HEADING] |= colored(1, COLOR_CYAN, -1);
	styles[STYLE_ACTIVE_HEADING] = colored(2, COLOR_BLACK, COLOR_CYAN);
	styles[STYLE_GRAPH] = colored(3, COLOR_GREEN, -1);
	styles[STYLE_WARNING] |= colored(4, COLOR_YELLOW, -1);
}

void canvas_begin(struct canvas *canvas)
{
	getmaxyx(stdscr, canvas->height, canvas->width);
	erase();
}

void canvas_show(const struct canvas *canvas)
{
	refresh();
}

/* These have no width, and can reverse the direction of the rest of the line. */
static bool is_direction_mark(wchar_t character)
{
	return (character >= 0x200b && character <= 0x200f) ||
	       (character >= 0x202a && character <= 0x202e) ||
	       (character >= 0x2066 && character <= 0x2069);
}

/* Takes a character off @text. What the locale cannot show becomes a question mark. */
static wchar_t take_character(const char **text)
{
	wchar_t character;
	size_t size = mbrtowc(&character, *text, strnlen(*text, MB_CUR_MAX), &(mbstate_t){ 0 });
	bool is_valid = size && size <= MB_CUR_MAX;

	*text += is_valid ? size : 1;
	return is_valid && wcwidth(character) >= 0 && !is_direction_mark(character) ? character
										    : L'?';
}

int canvas_measure(const char *text)
{
	int width = 0;

	while (*text)
		width += wcwidth(take_character(&text));
	return width;
}

int canvas_text(const struct canvas *canvas, int y, int x, int room, enum canvas_style style,
		const char *text)
{
	room = min(room, canvas->width - x);
	if (room <= 0 || move(y, x) == ERR)
		return x;
	bool is_cut = canvas_measure(text) > room;
	int end = x + room - is_cut;

	attrset(canvas->styles[style]);
	while (*text) {
		wchar_t character = take_character(&text);

		if (x + wcwidth(character) > end)
			break;
		addnwstr(&character, 1);
		x += wcwidth(character);
	}
	if (is_cut)
		addwstr(canvas->has_unicode ? L"…" : L"~");
	return x + is_cut;
}

void canvas_fill(const struct canvas *canvas, int y, enum canvas_style style)
{
	attrset(A_NORMAL);
	mvhline(y, 0, ' ' | canvas->styles[style], canvas->width);
}

void canvas_graph(const struct canvas *canvas, int y, int x, const struct top_graph *graph,
		  int64_t marked)
{
	/* From LEVEL_ABSENT up. */
	const wchar_t *symbols = canvas->has_unicode ? L" ?·▁▂▃▄▅▆▇█" : L" ?._:-=+*#@";

	for (int i = 0; i < graph->width && x + i < canvas->width; i++) {
		int level = graph->levels[i];
		enum canvas_style style = graph->first + i == marked ? STYLE_ACTIVE_HEADING
					  : level == LEVEL_UNKNOWN   ? STYLE_WARNING
					  : level		     ? STYLE_GRAPH
								     : STYLE_FAINT;

		attrset(canvas->styles[style]);
		mvaddnwstr(y, x + i, &symbols[level - LEVEL_ABSENT], 1);
	}
}
