#include "analysis/info.h"

#include "cli/command.h"
#include "cli/relay_list.h"

static struct error *run_info(struct session *session, const struct command *command)
{
	if (names_only_relays(&session->options->traces))
		return list_relays(session);
	TRY(session_open_all(session));
	struct result *result = result_create();

	info_run(&session->query, result);
	struct error *error = session_show(session, result);

	result_destroy(result);
	return error;
}

const struct command info_command = {
	.name = "info",
	.summary = "sources, clocks, counts of each event, and loss",
	.description = "Reads every event, and says what was recorded and what was lost.\n"
		       "Given net://HOST, it lists the live sessions of that LTTng relay.\n",
	.examples = "  weft info perf.data\n"
		    "  weft info --comm 'qemu*' --begin +2s --for 1s trace.dat\n"
		    "  weft info --json ~/lttng-traces/session\n"
		    "  weft info net://localhost\n",
	.groups = GROUPS_RESULT | GROUP_EACH,
	.run = run_info,
};
