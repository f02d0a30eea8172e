#include "analysis/sync.h"

#include "cli/command.h"

static struct error *run_sync(struct session *session, const struct command *command)
{
	TRY(session_open_all(session));
	struct result *result = result_create();

	sync_describe(session->query.timeline, result);
	struct error *error = session_show(session, result);

	result_destroy(result);
	return error;
}

const struct command sync_command = {
	.name = "sync",
	.summary = "how each trace is put on one clock, and with what error",
	.description =
		"Every command puts its traces on the clock of the first. This one shows how:\n"
		"each source's machine, method, offset, drift, error bound and evidence, and\n"
		"which host thread runs each CPU of a guest.\n",
	.examples = "  weft sync host.dat guest.dat\n"
		    "  weft sync client-lttng/ server-lttng/\n"
		    "  weft sync trace.dat rtos.csv --hz rtos.csv=600M \\\n"
		    "      --order 'ask.id < mailbox_irq.id < answered.id'\n",
	.groups = GROUP_INPUT | GROUP_CLOCKS | GROUP_OUTPUT | GROUP_TABLE,
	.run = run_sync,
};
