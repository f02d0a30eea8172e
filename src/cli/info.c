#include "cli/command.h"
#include "cli/relay_list.h"

static struct error *run_info(struct session *session, const struct command *command)
{
	if (names_only_relays(&session->options->traces))
		return list_relays(session);
	return run_analysis_command(session, command);
}

const struct command info_command = { .analysis = &info_analysis, .run = run_info };
