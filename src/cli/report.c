#include "analysis/report/report.h"

#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "cli/command.h"
#include "export/permissions.h"
#include "export/report_page.h"
#include "export/staged_file.h"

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

static struct error *write_page(const char *path, const char *name, const struct result *result)
{
	AUTO_BUFFER page = { 0 };
	FILE *file = fopen(path, "we");

	if (!file)
		return error_errno("%s", name);
	add_report_page(&page, result);
	bool is_written = fwrite(page.data, page.size, 1, file);

	return fclose(file) || !is_written ? error_errno("%s", name) : NULL;
}

/* An old page is replaced only by a whole one. */
static struct error *save_page(const struct session *session, const struct result *result)
{
	const struct options *options = session->options;
	const char *path = options->html;

	/* A pipe or a device is written to, and a link keeps pointing to the page. */
	if (!access(path, F_OK) && !is_regular_file(path))
		return write_page(path, path, result);
	AUTO_FREE char *real_path = realpath(path, NULL);
	CLEANUP(staged_file_end) struct staged_file file = { real_path ?: path, .force = true };
	struct permissions permissions = permissions_of_inputs(&options->traces);

	if (session->live.queue)
		permissions.level = READABLE_BY_OWNER;
	permissions_narrow(&permissions, path);
	/* A limit on the size of files is then an error like a full disk. */
	signal(SIGXFSZ, SIG_IGN);
	TRY(staged_file_begin(&file));
	TRY(write_page(file.scratch, path, result));
	TRY(permissions_apply(permissions, file.scratch));
	return staged_file_commit(&file);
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
	struct error *error = options->html ? save_page(session, result) : NULL;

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
