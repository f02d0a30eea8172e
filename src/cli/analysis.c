/* The command of every analysis. */
#include "cli/command.h"
#include "cli/live_analysis.h"

struct error *run_analysis_command(struct session *session, const struct command *command)
{
	const struct analysis_type *type = command->analysis;
	AUTO_BUFFER arguments = { 0 };
	struct analysis_options options = options_for_analysis(session->options, &arguments);
	AUTO_RESULT *result = NULL;

	session->follows = type->spec && !options.folded;
	TRY(session_open_all(session));
	if (session->query.timeline->live)
		return follow_analysis(session, type, &options);
	TRY(analyze(&session->query, type, &options, &result));
	return session_show(session, result);
}
