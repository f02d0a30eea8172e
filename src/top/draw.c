/* The lines above and below every page. */
#include <inttypes.h>
#include <time.h>

#include "top/state.h"

enum {
	LEAST_WIDTH = 40,
	LEAST_HEIGHT = 10,
	LINES_ABOVE = 3,
	LINES_BELOW = 2,
};

/* The time of day if the clock knows it, and seconds otherwise; to the interval's precision. */
static void add_time(struct buffer *out, const struct top *top, int64_t time)
{
	const struct source_clock *clock = timeline_clock(top->query->timeline);
	bool has_date = clock->has_date && top->is_live;
	int unwanted = top->interval >= NS_PER_MS * 10	 ? 6
		       : top->interval >= NS_PER_US * 10 ? 3
							 : 0;
	char text[UNIT_TEXT_SIZE];
	struct tm day;

	time = has_date ? add_saturating(time, clock->date_offset) : time;
	format_seconds(text, time);
	text[strlen(text) - unwanted] = '\0';
	if (has_date && time > 0 && localtime_r(&(time_t){ time / NS_PER_SECOND }, &day))
		buffer_printf(out, "%02d:%02d:%02d%s", day.tm_hour, day.tm_min, day.tm_sec,
			      strchr(text, '.'));
	else
		buffer_printf(out, "%s s", text);
}

static void add_position(struct buffer *out, const struct top_display *display)
{
	const struct top *top = display->top;
	int64_t behind = top_last(top) - display->index;

	if (!top->is_live || !top->run)
		buffer_printf(out, "%s  %" PRId64 " of %" PRId64,
			      top->is_live	   ? "ENDED"
			      : display->is_paused ? "PAUSED"
						   : "PLAYING",
			      display->index + 1, top_last(top) + 1);
	else if (display->is_paused)
		buffer_printf(out, "PAUSED  %" PRId64 " behind", behind);
	else
		buffer_add_text(out, "LIVE");
}

static void add_machine_name(struct buffer *out, const struct top_display *display)
{
	const struct timeline *timeline = display->top->query->timeline;
	const struct machine *machine = display->machine;

	if (!machine && timeline->machines.count > 1)
		buffer_printf(out, "all %zu machines", timeline->machines.count);
	else if (machine && !machine->name)
		buffer_printf(out, "machine %u", machine->index + 1);
	else
		buffer_add_text(out, (machine ?: timeline->machines.items[0])->name
					     ?: timeline->traces.items->source->path);
}

static void draw_title(const struct top_display *display, const struct top_frame *frame)
{
	const struct canvas *canvas = &display->canvas;
	AUTO_BUFFER left = { 0 };
	AUTO_BUFFER right = { 0 };
	char length[UNIT_TEXT_SIZE];

	buffer_add_text(&left, " weft top  ");
	add_machine_name(&left, display);
	if (frame) {
		buffer_printf(&right, "%s from ", format_duration(length, frame_length(frame)));
		add_time(&right, display->top, frame->range.begin);
		buffer_add_text(&right, "   ");
	}
	add_position(&right, display);
	int x = max(canvas->width - 1 - canvas_measure(buffer_text(&right)), 0);

	canvas_fill(canvas, 0, STYLE_REVERSE);
	canvas_text(canvas, 0, 0, x - 2, STYLE_REVERSE, buffer_text(&left));
	canvas_text(canvas, 0, x, canvas->width, STYLE_REVERSE, buffer_text(&right));
}

/* The frames on both sides of the one that is shown, which is marked. */
static void draw_overview(const struct top_display *display, const struct top_frame *frame)
{
	const struct canvas *canvas = &display->canvas;
	const struct top *top = display->top;
	AUTO_BUFFER summary = { 0 };
	int x = canvas_text(canvas, 1, 0, canvas->width, STYLE_FAINT, "CPU use ");
	int width = min(canvas->width - x, (int)MAX_GRAPH_WIDTH);
	int64_t first = min(display->index - width / 2, top_last(top) - width + 1);
	struct top_graph graph = { EVERYTHING, display->machine, MEASURE_BUSY,
				   max(first, min(top_first(top), display->index)), width };

	top_plot(top, &graph);
	canvas_graph(canvas, 1, x, &graph, display->index);
	top_summarize(top, frame, display->machine, &summary);
	canvas_text(canvas, 2, 0, canvas->width, frame->has_gap ? STYLE_WARNING : STYLE_PLAIN,
		    buffer_text(&summary));
}

static void add_last_message(struct buffer *out, const struct top_display *display)
{
	const struct buffer *text = &display->messages->text;
	const struct timeline *timeline = display->top->query->timeline;
	const char *warning = NULL;
	size_t size = text->size;

	while (size && text->data[size - 1] == '\n')
		size--;
	if (size) {
		const char *line_end = memrchr(text->data, '\n', size);
		const char *line = line_end ? line_end + 1 : text->data;

		buffer_add(out, line, text->data + size - line);
		return;
	}
	vector_for_each(trace, &timeline->traces)
		vector_for_each(note, &trace->source->notes)
			warning = note->level == NOTE_INFO ? warning : note->message;
	vector_for_each(note, &timeline->notes)
		warning = note->level == NOTE_INFO ? warning : note->message;
	buffer_add_text(out, warning ?: "");
}

static void draw_status(struct top_display *display, int y)
{
	const struct canvas *canvas = &display->canvas;
	AUTO_BUFFER line = { 0 };
	int x = 0;

	if (display->edits_filter || (display->filter.size && display->page == PAGE_PANES)) {
		buffer_printf(&line, "Filter: %s%s  ", buffer_text(&display->filter),
			      display->edits_filter ? "_" : "");
		x = canvas_text(canvas, y, 0, canvas->width, STYLE_STRONG, buffer_text(&line));
	}
	line.size = 0;
	if (display->notice)
		buffer_add_text(&line, display->notice);
	else if (display->page != PAGE_MESSAGES)
		add_last_message(&line, display);
	canvas_text(canvas, y, x, canvas->width, STYLE_WARNING, buffer_text(&line));
}

static void draw_hints(const struct top_display *display, int y)
{
	const struct canvas *canvas = &display->canvas;
	const struct top *top = display->top;
	bool is_typing = display->edits_filter;
	bool has_panes = display->page == PAGE_PANES && !is_typing;
	bool has_time = display->page <= PAGE_DETAILS && !is_typing;
	const struct {
		bool applies;
		const char *key, *meaning;
	} hints[] = {
		{ is_typing, "Enter", "keep" },
		{ is_typing, "Esc", "clear" },
		{ !is_typing, "?", "help" },
		{ !is_typing, "q", "quit" },
		{ display->page != PAGE_PANES, "Esc", "back" },
		{ has_time, canvas->has_unicode ? "←→" : "Left/Right", "step" },
		{ has_time, "Space",
		  !display->is_paused ? "pause"
		  : top->is_live      ? "go on"
				      : "play" },
		{ has_time && display->is_paused && top->is_live, "n", "now" },
		{ display->page != PAGE_PANES, canvas->has_unicode ? "↑↓" : "Up/Down", "scroll" },
		{ has_panes, "Enter", "details" },
		{ has_panes && top->query->timeline->machines.count > 1, "m", "machine" },
		{ has_panes, "s", "sort" },
		{ has_panes, "/", "filter" },
		{ has_panes, "Tab", "pane" },
		{ has_panes, "z", "zoom" },
		{ has_panes, "w", "warnings" },
	};
	int x = 0;

	for (size_t i = 0; i < ARRAY_SIZE(hints); i++) {
		if (!hints[i].applies ||
		    x + canvas_measure(hints[i].key) + 1 + canvas_measure(hints[i].meaning) >
			    canvas->width)
			continue;
		x = canvas_text(canvas, y, x, canvas->width, STYLE_STRONG, hints[i].key) + 1;
		x = canvas_text(canvas, y, x, canvas->width, STYLE_FAINT, hints[i].meaning) + 2;
	}
}

static void draw_waiting(const struct top_display *display, int y)
{
	const struct top *top = display->top;
	AUTO_FREE char *reading = xasprintf("Reading: at interval %" PRId64 "...", top_closed(top));

	canvas_text(&display->canvas, y, 0, display->canvas.width, STYLE_PLAIN,
		    top->is_live ? "Collecting the first interval..." : reading);
}

static void draw_page(struct top_display *display)
{
	const struct top_frame *frame = top_frame(display->top, display->index);
	int bottom = display->canvas.height - LINES_BELOW;
	struct area below_title = { 1, bottom - 1 }, body = { LINES_ABOVE, bottom - LINES_ABOVE };

	draw_title(display, frame);
	if (display->page == PAGE_HELP) {
		draw_help(display, below_title);
	} else if (display->page == PAGE_MESSAGES) {
		draw_messages(display, below_title);
	} else if (!frame) {
		draw_waiting(display, 2);
	} else {
		draw_overview(display, frame);
		(display->page == PAGE_PANES ? draw_panes : draw_details)(display, frame, body);
	}
	draw_status(display, bottom);
	draw_hints(display, bottom + 1);
}

void draw(struct top_display *display)
{
	struct canvas *canvas = &display->canvas;

	canvas_begin(canvas);
	if (canvas->width < LEAST_WIDTH || canvas->height < LEAST_HEIGHT)
		canvas_text(canvas, 0, 0, canvas->width, STYLE_PLAIN, "Too small; q quits.");
	else
		draw_page(display);
	canvas_show(canvas);
}
