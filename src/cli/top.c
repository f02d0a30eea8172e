#include <unistd.h>

#include "analysis/top/tables.h"
#include "cli/command.h"
#include "export/render.h"
#include "open/finish.h"
#include "top/screen.h"

enum {
	PRINTED_ROWS = 20
};

/* Frames as text, JSON Lines or CSV, as top -b gives them. */
struct batch_output {
	struct session *session;
	struct top *top;
	int64_t next;
	struct paging csv;
	struct error *error;
};

static struct error *print_tables(struct batch_output *output, struct result *result,
				  const struct top_frame *frame)
{
	const struct options *options = output->session->options;
	struct render_options render = { session_form(output->session), true, options->limit,
					 .on_one_line = true };
	struct table *threads = result->tables.items[ROW_THREAD];
	char begin[UNIT_TEXT_SIZE], end[UNIT_TEXT_SIZE];

	if (options->sort)
		TRY(sort_result(result, options->sort));
	if (render.form == FORM_CSV) {
		if (options->limit > 0)
			threads->row_count = min(threads->row_count, (size_t)options->limit);
		return render_page(&output->csv, table_with_begin(threads, frame->range.begin));
	}
	if (options->limit == NOT_GIVEN)
		render.limit = render.form == FORM_TEXT ? PRINTED_ROWS : 0;
	buffer_printf(&result->lead, "%sFrom %s to %s: ", frame->index ? "\n" : "",
		      format_seconds(begin, frame->range.begin),
		      format_seconds(end, frame->range.end));
	top_summarize(output->top, frame, NULL, &result->lead);
	return render_result(result, &render, stdout);
}

static void print_frame(void *context, const struct top_frame *frame)
{
	struct batch_output *output = context;

	if (frame->index < output->next || output->error)
		return;
	struct result *result = top_tables(output->top, frame, NULL);

	output->next = frame->index + 1;
	output->error = print_tables(output, result, frame);
	result_destroy(result);
}

static void print_closed(struct batch_output *output)
{
	for (int64_t i = max(output->next, output->top->history.first); i < top_closed(output->top);
	     i++)
		print_frame(output, top_frame(output->top, i));
}

/* A recording's frames are held for as long as there is room, since later events may amend them. */
static struct error *print_frames(struct session *session, struct top *top)
{
	struct batch_output output = { session, top, .csv = { FORM_CSV, stdout } };

	top->history.on_evict = print_frame;
	top->history.context = &output;
	while (top_wants_input(top) && !output.error) {
		top_read(top);
		if (top->is_live && top->run)
			print_closed(&output);
	}
	top->history.on_evict = NULL;
	top->history.context = NULL;
	output.error = output.error ?: top_check(top);
	print_closed(&output);
	return output.error;
}

static struct error *open_top(struct session *session, struct top *top)
{
	const struct options *options = session->options;
	size_t size = DEFAULT_HISTORY_SIZE;

	if (options->history)
		TRY(parse_size("--history", options->history, &size));
	TRY(session_open_all(session));
	TRY(top_open(top, &session->query, options->analysis.interval, size));
	if (!options->sort)
		return NULL;
	AUTO_RESULT *empty = top_tables(top, &(struct top_frame){ 0 }, NULL);

	return sort_result(empty, options->sort);
}

#ifdef WEFT_HAS_TOP
static struct error *show_screen(struct session *session, struct top *top,
				 struct terminal *terminal, struct messages *messages)
{
	/* A traced command starts as the session opens, and inherits the descriptors. */
	if (session->options->live.is_local)
		TRY(terminal_divert(terminal));
	TRY(open_top(session, top));
	progress_clear(&session->progress);
	session->query.timeline->progress = NULL;
	TRY(terminal_open(terminal));
	return screen_run(top, terminal, messages, session->options->sort);
}

static struct error *run_on_screen(struct session *session)
{
	struct terminal terminal = { 0 };
	struct messages messages = { 0 };
	struct top top = { 0 };
	struct error *error = show_screen(session, &top, &terminal, &messages);

	terminal_leave(&terminal);
	top_close(&top);
	struct error *unsaved = capture_finish(&session->capture);

	messages_collect(&messages, &terminal);
	terminal_close(&terminal);
	if (messages.has_dropped)
		complain("note", "only the last of the messages were kept");
	if (messages.text.size)
		fwrite(messages.text.data, 1, messages.text.size, stderr);
	buffer_free(&messages.text);
	if (error && unsaved) {
		complain(NULL, unsaved->message);
		error_free(unsaved);
	}
	return error ?: unsaved;
}
#else
static struct error *run_on_screen(struct session *session)
{
	return error_new("this weft was built without ncursesw; weft top | cat prints the frames");
}
#endif

static struct error *run_top(struct session *session, const struct command *command)
{
	if (isatty(STDOUT_FILENO) && session_form(session) == FORM_TEXT)
		return run_on_screen(session);
	struct top top = { 0 };
	struct error *error = open_top(session, &top) ?: print_frames(session, &top);

	top_close(&top);
	return error;
}

const struct command top_command = {
	.name = "top",
	.summary = "threads, CPUs, VMs and disks in the terminal, interval by interval",
	.description =
		"Shows a live or a recorded trace one interval at a time. Space pauses, the left\n"
		"and right arrows step through the intervals, n returns to now, and ? lists the\n"
		"other keys. In a pipe, or with --json or --csv, it prints each interval.\n",
	.examples = "  weft top --live -a\n"
		    "  weft top --live -- make -j8\n"
		    "  weft top ssh://web1 ssh://web2 -a\n"
		    "  weft top --interval 100ms host.dat guest.dat\n",
	.groups = GROUPS_RESULT | GROUP_TOP,
	.follows = true,
	.presets = "overview",
	.run = run_top,
};
