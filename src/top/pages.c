/* The pages that scroll as text: one row's details, the help, and the warnings. */
#include "base/escape.h"
#include "export/render.h"
#include "top/state.h"

enum {
	TREND_TITLE_WIDTH = 9,
	TREND_VALUE_WIDTH = 9,
};

static const char help[] =
	"Each screen is one interval. A graph has a mark for each, with the one shown\n"
	"at its right end. A dot is nothing at all, and ? is unknown.\n"
	"\n"
	"Space        pause; collection goes on    Up, Down     choose a row, or scroll\n"
	"Left, Right  step through the intervals   Enter        the row's details\n"
	"[ and ]      step by ten                  Tab          the next pane\n"
	"Home or b    the earliest interval        z            that pane alone\n"
	"End or n     return to now                s, < and >   sort by another column\n"
	"m            the next machine, or all     r            reverse the order\n"
	"w            warnings and other output    /            filter by name or id\n"
	"q            quit                         Esc          go back\n"
	"\n"
	"CPU, Busy      the share of the interval spent running\n"
	"Waiting        time spent ready to run, without a CPU\n"
	"Calls          system calls that returned; Read and Written are their bytes\n"
	"Unknown        time that the trace does not cover, or whose events were lost\n"
	"Stolen         the share of a VM's vCPU time spent waiting for a host's CPU\n"
	"Taken by       who had that CPU for the longest\n"
	"In exits       time that vCPUs ran in the hypervisor, apart from halt polling\n"
	"+N             beside a heading: so many more rows are below\n";

static int count_lines(const char *text)
{
	int count = 0;

	for (; *text; count++)
		text += strcspn(text, "\n") + !!strchr(text, '\n');
	return count;
}

/* With @has_tables, the line after a blank one is a heading. */
static void draw_lines(struct top_display *display, const char *text, struct area area,
		       bool has_tables)
{
	const struct canvas *canvas = &display->canvas;
	bool is_heading = has_tables;

	display->page_scroll = max(min(display->page_scroll, count_lines(text) - area.height), 0);
	for (int line = -display->page_scroll; *text && line < area.height; line++) {
		size_t length = strcspn(text, "\n");
		AUTO_FREE char *copy = xasprintf("%.*s", (int)length, text);

		if (line >= 0)
			canvas_text(canvas, area.y + line, 0, canvas->width,
				    is_heading ? STYLE_HEADING : STYLE_PLAIN, copy);
		is_heading = has_tables && (!length || text[length - 1] == ':');
		text += length + !!text[length];
	}
}

static void draw_trend(const struct top_display *display, const struct trend *trend, int y)
{
	const struct canvas *canvas = &display->canvas;
	int x = TREND_TITLE_WIDTH + TREND_VALUE_WIDTH;
	int width = (int)min((int64_t)canvas->width - x - 2, display->index + 1);
	AUTO_BUFFER value = { 0 };

	add_cell_text(&value, trend->type, trend->cell);
	canvas_text(canvas, y, 0, TREND_TITLE_WIDTH, STYLE_PLAIN, trend->title);
	canvas_text(canvas, y, x - canvas_measure(buffer_text(&value)), x, STYLE_STRONG,
		    buffer_text(&value));
	draw_history(display, y, x + 2, width, display->detailed, trend->measure);
}

static void draw_tables(struct top_display *display, const struct result *result, struct area area)
{
	AUTO_FREE char *text = NULL;
	size_t size;
	FILE *file = open_memstream(&text, &size);

	if (!file)
		return;
	render_text(result, &(struct render_options){ FORM_TEXT, true, 0 }, file);
	fclose(file);
	draw_lines(display, text, area, true);
}

void draw_details(struct top_display *display, const struct top_frame *frame, struct area area)
{
	const struct canvas *canvas = &display->canvas;
	CLEANUP(top_details_free) struct top_details details;
	int y = area.y + 1, end = area.y + area.height;

	top_details(display->top, frame, display->detailed, &details);
	if (details.title) {
		AUTO_BUFFER title = { 0 };

		add_printable(&title, details.title, strlen(details.title));
		free(display->detailed_title);
		display->detailed_title = xstrdup(buffer_text(&title));
	}
	canvas_fill(canvas, area.y, STYLE_ACTIVE_HEADING);
	canvas_text(canvas, area.y, 0, canvas->width, STYLE_ACTIVE_HEADING,
		    display->detailed_title ?: "");
	if (!details.title)
		canvas_text(canvas, y, 0, canvas->width, STYLE_FAINT,
			    "Nothing was seen of it in this interval.");
	vector_for_each(trend, &details.trends)
		if (y < end)
			draw_trend(display, trend, y++);
	draw_tables(display, details.result, (struct area){ y + 1, max(end - y - 1, 0) });
}

void draw_help(struct top_display *display, struct area area)
{
	draw_lines(display, help, area, false);
}

/* Folds each line of @text at @width bytes, at a space if there is one. */
static void add_wrapped_lines(struct buffer *out, const char *text, size_t size, size_t width)
{
	for (const char *end = text + size; text < end;) {
		size_t length = (const char *)(memchr(text, '\n', end - text) ?: end) - text;

		if (length > width) {
			const char *space = memrchr(text, ' ', width);

			length = space && space > text ? (size_t)(space - text) : width;
		}
		add_printable(out, text, length);
		buffer_add_char(out, '\n');
		text += length;
		text += text < end && (*text == '\n' || *text == ' ');
	}
}

static void add_notes(struct buffer *out, const struct note *notes, size_t count, size_t width)
{
	for (size_t i = 0; i < count; i++)
		add_wrapped_lines(out, notes[i].message, strlen(notes[i].message), width);
}

void draw_messages(struct top_display *display, struct area area)
{
	const struct timeline *timeline = display->top->query->timeline;
	const struct buffer *diverted = &display->messages->text;
	size_t width = display->canvas.width;
	AUTO_BUFFER text = { 0 };

	/* A live timeline has printed its notes already. */
	if (!timeline->live) {
		vector_for_each(trace, &timeline->traces)
			add_notes(&text, trace->source->notes.items, trace->source->notes.count,
				  width);
		add_notes(&text, timeline->notes.items, timeline->notes.count, width);
	}
	if (diverted->size)
		add_wrapped_lines(&text, diverted->data, diverted->size, width);
	draw_lines(display, text.size ? buffer_text(&text) : "There are no warnings.", area, false);
}
