#include "formats/ftrace/line_kind.h"

#include "base/lines.h"
#include "formats/ftrace/columns.h"
#include "formats/ftrace/graph.h"

bool line_loss(const char *line, int32_t *cpu, uint64_t *count)
{
	const char *at = strstr(line, "CPU:");

	if (!at || !take(&at, "CPU:") || !take_id(&at, cpu) || *cpu >= TEXT_MAX_CPUS ||
	    !take(&at, "["))
		return false;
	take(&at, "LOST ");
	*count = 0;
	take_digits(&at, 10, count);
	return take(&at, "EVENTS");
}

bool line_is_heading(const char *line)
{
	const struct text whole = text_trim(text_of(line));
	const char *at = line;
	int32_t number;

	if (is_remark(line) || strspn(whole.data, "-") == whole.length ||
	    text_equals(whole, DUMP_HEADING) || text_equals(whole, "(ftrace buffer empty)") ||
	    text_equals(whole, "TRACE:"))
		return true;
	if (take(&at, "CPU "))
		return take_id(&at, &number) && take(&at, "is empty");
	if (take(&at, "version = ") || take(&at, "cpus=") ||
	    ((at = strstr(at, ": cpus=")) && take(&at, ": cpus=")))
		return take_id(&at, &number) && !*after_blanks(at);
	return false;
}

enum line_kind line_kind(const char *line)
{
	struct graph_line call;
	struct columns columns;
	uint64_t count;
	int32_t cpu;

	line = after_console_prefix(line);
	if (columns_parse(line, &columns) || line_loss(line, &cpu, &count) ||
	    (graph_parse(columns_parse_graph(line, &columns), &call) &&
	     (call.has_bar || columns.cpu != NO_ID)))
		return LINE_EVENT;
	return line_is_heading(line) || take(&line, "=>") ? LINE_HEADING : LINE_UNKNOWN;
}

bool line_time(const char *line, int64_t *time)
{
	struct graph_line call;
	struct columns columns;

	line = after_console_prefix(line);
	if (!columns_parse(line, &columns) &&
	    !graph_parse(columns_parse_graph(line, &columns), &call))
		return false;
	*time = columns.time;
	return columns.time_form;
}
