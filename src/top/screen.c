#include "base/clock.h"
#include "top/state.h"

enum {
	KEPT_MESSAGES_SIZE = 64 << 10,
	BUSY_POLL_NS = 10 * NS_PER_MS,
	IDLE_POLL_MS = 100,
	REDRAW_NS = 100 * NS_PER_MS, /* The least time between redraws, except after a key. */
	PLAY_NS = 500 * NS_PER_MS,
};

bool messages_collect(struct messages *messages, struct terminal *terminal)
{
	struct buffer *text = &messages->text;
	size_t before = text->size;

	terminal_take_diverted(terminal, text);
	if (text->size < KEPT_MESSAGES_SIZE)
		return text->size > before;
	const char *end = text->data + text->size, *kept = end - KEPT_MESSAGES_SIZE / 2;
	const char *line_end = memchr(kept, '\n', end - kept - 1);

	kept = line_end ? line_end + 1 : kept;
	text->size = end - kept;
	memmove(text->data, kept, text->size);
	return messages->has_dropped = true;
}

static void choose_orders(struct top_display *display, const char *typed)
{
	struct result *empty = top_tables(display->top, &(struct top_frame){ 0 }, NULL);
	const char *name = typed ? typed + (*typed == '+' || *typed == '-') : NULL;

	for (enum row_kind kind = 0; kind < ROW_KINDS; kind++) {
		const struct table *table = empty->tables.items[kind];
		struct pane *pane = &display->panes[kind];
		int column = name ? table_find_column(table, name) : -1;

		pane->is_sorted_by_user = column >= 0;
		pane->sort =
			column >= 0 ? column : table_find_column(table, top_default_order(kind));
		pane->descends = column >= 0 && name != typed
					 ? *typed == '-'
					 : is_amount(table->columns.items[pane->sort].type);
	}
	result_destroy(empty);
}

static void advance_frame(struct top_display *display, int64_t now)
{
	struct top *top = display->top;

	if (display->is_paused)
		return;
	if (top->is_live) {
		show_frame(display, top_last(top));
	} else if (now - display->stepped_at >= PLAY_NS && top_frame(top, display->index)) {
		display->stepped_at = now;
		show_frame(display, display->index + 1);
		display->is_paused = display->index == top_last(top);
	}
}

/* A number that changes whenever new data makes the screen out of date. */
static int64_t progress_of(const struct top_display *display)
{
	const struct top *top = display->top;

	return 2 * (top_closed(top) + display->index + (int64_t)top->query->timeline->notes.count) +
	       !top->run;
}

static void read_for_a_while(struct top *top)
{
	int64_t until = clock_now(CLOCK_MONOTONIC) + BUSY_POLL_NS;

	while (top_wants_input(top) && clock_now(CLOCK_MONOTONIC) < until)
		top_read(top);
}

static struct error *loop(struct top_display *display, struct terminal *terminal)
{
	struct top *top = display->top;
	int64_t drawn_at = 0, drawn_progress = -1;
	bool is_stale = true;

	for (int key = NO_KEY;;) {
		/* Keys that were typed ahead need no reading between them. */
		if (key == NO_KEY)
			read_for_a_while(top);
		TRY(top_check(top));
		int64_t now = clock_now(CLOCK_MONOTONIC);

		advance_frame(display, now);
		is_stale |= messages_collect(display->messages, terminal);
		is_stale |= progress_of(display) != drawn_progress;
		if (key != NO_KEY || (is_stale && now - drawn_at >= REDRAW_NS)) {
			draw(display);
			drawn_at = now;
			drawn_progress = progress_of(display);
			is_stale = false;
		}
		key = terminal_key(terminal, top_wants_input(top) ? 0 : IDLE_POLL_MS);
		if (key == KEY_ENDED || (key != NO_KEY && !press_key(display, key)))
			return NULL;
	}
}

struct error *screen_run(struct top *top, struct terminal *terminal, struct messages *messages,
			 const char *sort)
{
	struct top_display display = { top, .messages = messages, .is_paused = !top->is_live,
				       .active = ROW_THREAD };

	canvas_init(&display.canvas);
	choose_orders(&display, sort);
	show_frame(&display, 0);
	struct error *error = loop(&display, terminal);

	for (enum row_kind kind = 0; kind < ROW_KINDS; kind++)
		vector_free(&display.panes[kind].keys);
	buffer_free(&display.filter);
	free(display.detailed_title);
	return error;
}
