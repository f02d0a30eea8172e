#include <time.h>
#include <unistd.h>

#include "base/suggest.h"
#include "cli/each.h"

static void write_overview(FILE *file)
{
	fprintf(file, "Usage: weft [COMMAND] [OPTION...] TRACE...\n\n%s\nCommands:\n",
		commands_overview);
	for (const struct command *const *command = list_commands(); *command; command++)
		fprintf(file, "  %-9s %s\n", (*command)->name, (*command)->summary);
	fputs("\nweft COMMAND --help gives its options, with examples.\n", file);
}

static void write_help(const struct command *command)
{
	printf("Usage: weft %s [OPTION...] %s\n\n%s\nExamples:\n%s", command->name,
	       command_arguments(command), command->description, command->examples);
	options_write_help(stdout, command->groups);
}

static struct error *find_command(const char *name, const struct command **found)
{
	struct suggestion suggestion = { name };

	for (const struct command *const *command = list_commands(); *command; command++) {
		*found = *command;
		if (!strcmp(name, (*command)->name) ||
		    ((*command)->alias && !strcmp(name, (*command)->alias)))
			return NULL;
		suggestion_offer(&suggestion, (*command)->name);
	}
	return error_usage("there is no command or file \"%s\"%s", name,
			   suggestion_hint(&suggestion, "; see weft --help"));
}

static enum exit_status fail(struct error *error)
{
	enum exit_status status = error->kind == ERROR_USAGE ? STATUS_USAGE : STATUS_FAILED;

	complain(NULL, error->message);
	fputs(error->advice ?: "", stderr);
	error_free(error);
	return status;
}

static enum exit_status run(const struct command *command, int count, char **arguments)
{
	struct options options;
	struct session session = { &options, .follows = command->follows,
				   .presets = command->presets };
	struct error *error = options_parse(&options, command->groups, count, arguments);

	if (!error && options.help)
		write_help(command);
	else if (!error && command->groups & GROUP_EACH && wants_partials(&options))
		error = run_with_partials(&session, command);
	else if (!error)
		error = command->run(&session, command);
	session.capture.on_note = NULL;
	struct error *unsaved = capture_finish(&session.capture);

	if (unsaved && error)
		fail(error);
	error = unsaved ?: error;
	enum exit_status status = session.status;
	bool is_damaged = session_close(&session);

	options_free(&options);
	return error ? fail(error) : is_damaged ? STATUS_DAMAGED : status;
}

int main(int count, char **arguments)
{
	const char *first = count > 1 ? arguments[1] : "";
	bool wants_help =
		!strcmp(first, "help") || !strcmp(first, "--help") || !strcmp(first, "-h");
	const struct command *command = *list_commands();

	tzset();
	if (!strcmp(first, "--version") || !strcmp(first, "-V")) {
		puts("weft " WEFT_VERSION);
		return STATUS_DONE;
	}
	if (count <= 1 + wants_help) {
		write_overview(wants_help ? stdout : stderr);
		return wants_help ? STATUS_DONE : STATUS_USAGE;
	}
	struct error *error = find_command(arguments[1 + wants_help], &command);

	if (error && !wants_help &&
	    (*first == '-' || strpbrk(first, "/.") || !access(first, F_OK))) {
		error_free(error);
		arguments[0] = (char *)report_analysis.name;
		error_free(find_command(arguments[0], &command));
		return run(command, count, arguments);
	}
	if (error)
		return fail(error);
	if (wants_help) {
		write_help(command);
		return STATUS_DONE;
	}
	return run(command, count - 1, arguments + 1);
}
