#include "analysis/report/report.h"

#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/command.h"
#include "export/permissions.h"
#include "export/report_page.h"
#include "export/staging.h"

/* "weft report --html trace.dat" is an easy mistake, and must not overwrite the trace. */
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
	CLEANUP(staging_end)
	struct staging file = { xstrdup(real_path ?: path), .is_file = true, .replaces = true };
	struct permissions permissions = permissions_of_inputs(&options->traces);

	if (session->capture.live.queue)
		permissions.level = READABLE_BY_OWNER;
	permissions_narrow(&permissions, path);
	/* A limit on the size of files is then an error like a full disk. */
	signal(SIGXFSZ, SIG_IGN);
	TRY(staging_begin(&file));
	TRY(write_page(file.path, path, result));
	TRY(permissions_apply(permissions, file.path));
	return staging_commit(&file);
}

static struct error *run_report(struct session *session, const struct command *command)
{
	const struct options *options = session->options;
	AUTO_BUFFER arguments = { 0 };
	struct analysis_options asked = options_for_analysis(options, &arguments);
	AUTO_RESULT *result = NULL;

	if (!options->html)
		return run_analysis_command(session, command);
	asked.has_plots = true;
	/* The page has the findings that standard output has. */
	if (asked.limit == NOT_GIVEN && session_form(session) == FORM_TEXT)
		asked.limit = SHOWN_FINDINGS;
	TRY(check_replaceable(options->html));
	TRY(session_open_all(session));
	TRY(analyze(&session->query, &report_analysis, &asked, &result));
	TRY(save_page(session, result));
	return session_show(session, result);
}

const struct command report_command = { .analysis = &report_analysis, .run = run_report };
