#include "cli/command.h"
#include "record/flight/control.h"

static struct error *run_snapshot(struct session *session, const struct command *command)
{
	const string_list *names = &session->options->traces;

	if (names->count > 1)
		return error_usage("a snapshot has one name");
	return control_ask(session->options->record.output,
			   names->count ? names->items[0] : "request", stdout);
}

const struct command snapshot_command = {
	.name = "snapshot",
	.summary = "have a flight recorder save the recent past",
	.arguments = "[NAME]",
	.description =
		"Asks each flight recorder of this user (weft record --flight) for a snapshot,\n"
		"waits until it is saved, and prints its path. NAME ends the folder's name.\n",
	.examples = "  weft snapshot\n"
		    "  weft snapshot -o /var/lib/weft checkout-alert\n",
	.groups = GROUP_SNAPSHOT,
	.run = run_snapshot,
};
