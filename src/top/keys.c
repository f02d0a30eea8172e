/* What each key does. */
#include <curses.h>
#include <limits.h>
#include <wchar.h>
#include <wctype.h>

#include "base/clock.h"
#include "top/state.h"

#define SPECIAL(code) (KEY_SPECIAL + (code))
#define CONTROL(letter) ((letter)&0x1f)

enum {
	ESCAPE = 27,
	DELETE = 127,
	LONG_STEP = 10,
	LONGEST_FILTER = 64,
};

void show_frame(struct top_display *display, int64_t index)
{
	struct top *top = display->top;

	display->index = min(max(index, top_first(top)), top_last(top));
	top_set_focus(top, display->index);
}

static void step(struct top_display *display, int64_t frames)
{
	const struct top *top = display->top;
	bool is_at_end = frames > 0 && display->index >= top_last(top);

	if (is_at_end && top->is_live && !display->is_paused)
		return;
	display->is_paused = display->index >= 0;
	if (frames < 0 && display->index <= top_first(top))
		display->notice = top_first(top)
					  ? "No earlier interval is kept; --history keeps more."
					  : "This is the first interval.";
	else if (is_at_end)
		display->notice =
			top->is_live && top->run
				? "This is the latest interval; n follows them as they come."
				: "This is the last interval.";
	else
		show_frame(display, add_saturating(display->index, frames));
}

static bool move_in_time(struct top_display *display, int key)
{
	switch (key) {
	case SPECIAL(KEY_LEFT):
	case SPECIAL(KEY_RIGHT):
		step(display, key == SPECIAL(KEY_LEFT) ? -1 : 1);
		return true;
	case '[':
	case SPECIAL(KEY_SLEFT):
		step(display, -LONG_STEP);
		return true;
	case ']':
	case SPECIAL(KEY_SRIGHT):
		step(display, LONG_STEP);
		return true;
	case 'b':
	case SPECIAL(KEY_HOME):
		step(display, -INT64_MAX);
		return true;
	case 'n':
	case SPECIAL(KEY_END):
		display->is_paused = !display->top->is_live;
		show_frame(display, INT64_MAX);
		return true;
	case ' ':
		display->is_paused = !display->is_paused && display->index >= 0;
		display->stepped_at = clock_now(CLOCK_MONOTONIC);
		return true;
	default:
		return false;
	}
}

static void edit_filter(struct top_display *display, int key)
{
	struct buffer *filter = &display->filter;
	char bytes[MB_LEN_MAX];

	if (key == '\r' || key == '\n' || key == SPECIAL(KEY_ENTER)) {
		display->edits_filter = false;
	} else if (key == ESCAPE || key == CONTROL('U')) {
		display->edits_filter = key != ESCAPE;
		filter->size = 0;
	} else if (key == SPECIAL(KEY_BACKSPACE) || key == DELETE || key == CONTROL('H')) {
		while (filter->size && (filter->data[--filter->size] & 0xc0) == 0x80)
			;
	} else if (key < KEY_SPECIAL && iswprint(key) && filter->size < LONGEST_FILTER) {
		size_t size = wcrtomb(bytes, key, &(mbstate_t){ 0 });

		buffer_add(filter, bytes, size <= sizeof(bytes) ? size : 0);
	}
}

static void scroll_by(struct top_display *display, int lines)
{
	struct pane *pane = &display->panes[display->active];

	if (display->page != PAGE_PANES)
		display->page_scroll = max(display->page_scroll + lines, 0);
	else if (pane->keys.count)
		pane->selected = pane->keys.items[min(max(pane->cursor + lines, 0),
						      (int)pane->keys.count - 1)];
}

static void toggle_page(struct top_display *display, enum top_page page)
{
	display->page = display->page == page ? PAGE_PANES : page;
	display->page_scroll = 0;
}

static void open_details(struct top_display *display)
{
	struct pane *pane = &display->panes[display->active];

	if (display->page == PAGE_PANES && !pane->keys.count)
		return;
	if (display->page == PAGE_PANES)
		display->detailed = pane->selected = pane->keys.items[pane->cursor];
	toggle_page(display, display->page == PAGE_PANES ? PAGE_DETAILS : PAGE_PANES);
}

static void next_pane(struct top_display *display, int direction)
{
	int at = 0;

	while (pane_order[at] != display->active)
		at++;
	do {
		at = (at + ROW_KINDS + direction) % ROW_KINDS;
	} while (pane_order[at] != ROW_THREAD && !display->panes[pane_order[at]].keys.count);
	display->active = pane_order[at];
}

static void next_sort(struct pane *pane, int direction)
{
	for (int tries = 0; tries < MAX_COLUMNS; tries++) {
		pane->sort = (pane->sort + MAX_COLUMNS + direction) % MAX_COLUMNS;
		if (pane->widths[pane->sort])
			break;
	}
	pane->descends = is_amount(pane->types[pane->sort]);
	pane->is_sorted_by_user = true;
	pane->selected = 0;
}

static void next_machine(struct top_display *display)
{
	const struct timeline *timeline = display->top->query->timeline;
	size_t next = display->machine ? display->machine->index + 1 : 0;

	if (timeline->machines.count < 2)
		display->notice = "There is only one machine.";
	else
		display->machine =
			next < timeline->machines.count ? timeline->machines.items[next] : NULL;
}

/* Each press of Esc undoes one thing: the page, the filter, the zoom or the selection. */
static void go_back(struct top_display *display)
{
	if (display->page != PAGE_PANES)
		display->page = PAGE_PANES;
	else if (display->filter.size)
		display->filter.size = 0;
	else if (display->is_zoomed)
		display->is_zoomed = false;
	else
		display->panes[display->active].selected = 0;
}

static void arrange_panes(struct top_display *display, int key)
{
	struct pane *pane = &display->panes[display->active];

	switch (key) {
	case '\t':
	case SPECIAL(KEY_BTAB):
		next_pane(display, key == '\t' ? 1 : -1);
		break;
	case 'z':
		display->is_zoomed = !display->is_zoomed;
		break;
	case 's':
	case '>':
	case '<':
		next_sort(pane, key == '<' ? -1 : 1);
		break;
	case 'r':
		pane->descends = !pane->descends;
		pane->is_sorted_by_user = true;
		pane->selected = 0;
		break;
	case '/':
		display->edits_filter = true;
		break;
	case 'm':
		next_machine(display);
		break;
	default:
		break;
	}
}

bool press_key(struct top_display *display, int key)
{
	int page = display->page == PAGE_PANES ? display->panes[display->active].height
					       : display->canvas.height / 2;

	display->notice = NULL;
	if (display->edits_filter)
		edit_filter(display, key);
	else if (key == 'q')
		return false;
	else if (key == CONTROL('L'))
		clearok(curscr, true);
	else if (key == SPECIAL(KEY_UP) || key == SPECIAL(KEY_DOWN))
		scroll_by(display, key == SPECIAL(KEY_UP) ? -1 : 1);
	else if (key == SPECIAL(KEY_PPAGE) || key == SPECIAL(KEY_NPAGE))
		scroll_by(display, key == SPECIAL(KEY_PPAGE) ? -page : page);
	else if (key == '\r' || key == '\n' || key == SPECIAL(KEY_ENTER))
		open_details(display);
	else if (key == '?' || key == 'h' || key == SPECIAL(KEY_F(1)))
		toggle_page(display, PAGE_HELP);
	else if (key == 'w')
		toggle_page(display, PAGE_MESSAGES);
	else if (key == ESCAPE)
		go_back(display);
	else if (!move_in_time(display, key) && display->page == PAGE_PANES)
		arrange_panes(display, key);
	return true;
}
