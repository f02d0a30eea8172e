#include "analysis/report/report.h"

#include <sys/stat.h>

#include "cli/command.h"
#include "export/report_page.h"

/* "weft report --html trace.dat" is an easy slip, and must not cost the trace. */
static struct error *check_replaceable(const char *path)
{
	static const char signature[] = "<!DOCTYPE html>";
	char head[sizeof(signature)] = "";
	struct stat status;

	if (stat(path, &status) || !S_ISREG(status.st_mode) || !status.st_size)
		return NULL;
	FILE *file = fopen(path, "re");
	bool is_page = file && fgets(head, sizeof(head), file) && !strcasecmp(head, signature);

	if (file)
		fclose(file);
	return is_page ? NULL : error_usage("--html: %s is there already, and is not a page", path);
}

static struct error *write_page(const char *path, const struct result *result)
{
	AUTO_BUFFER page = { 0 };
	FILE *file = fopen(path, "we");

	if (!file)
		return error_errno("%s", path);
	add_report_page(&page, result);
	bool is_written = fwrite(page.data, page.size, 1, file);

	return fclose(file) || !is_written ? error_errno("%s", path) : NULL;
}

static struct error *run_report(struct session *session, const struct command *command)
{
	const struct options *options = session->options;
	AUTO_BUFFER arguments = { 0 };

	if (options->html)
		TRY(check_replaceable(options->html));
	TRY(session_open_all(session));
	options_spell(options, GROUP_CLOCKS | GROUP_INPUT, &arguments);
	struct report_options report = { buffer_text(&arguments),
					 options->limit != NOT_GIVEN	      ? options->limit
					 : session_form(session) == FORM_TEXT ? SHOWN_FINDINGS
									      : 0,
					 options->html };
	struct result *result = result_create();

	report_run(&session->query, &report, result);
	struct error *error = options->html ? write_page(options->html, result) : NULL;

	error = error ?: session_show(session, result);
	result_destroy(result);
	return error;
}

const struct command report_command = {
	.name = "report",
	.summary = "the findings that matter most, on one screen; the default",
	.description =
		"Runs every analysis in one pass, and lists what stands out: long waits for a CPU,\n"
		"stolen time, slow exits and I/O, spans far above their median, and failing\n"
		"system calls. Each finding comes with the command that looks closer.\n",
	.examples = "  weft report perf.data\n"
		    "  weft host.dat guest.dat\n"
		    "  weft report --html stall.html ~/lttng-traces/session\n",
	.groups = GROUPS_READING | GROUP_OUTPUT | GROUP_REPORT | GROUP_EACH,
	.presets = "overview",
	.run = run_report,
};
