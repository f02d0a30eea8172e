/* Completions for bash and zsh. What a value is, they tell from its name in the help. */
#include "cli/manual/manual.h"

static const char *const path_names[] = { "TRACE", "PATH", "FILE", "OUT", "DIR", "PROGRAM", NULL };
static const char *const choice_names[] = { "FORMAT", "NAME,...", "UNIT", "ORDER", NULL };

static bool is_among(const char *const *names, const char *name)
{
	while (*names && strcmp(*names, name) != 0)
		names++;
	return *names;
}

/* The words of a list such as "a (the default), b or c" in the help; "" if it has none. */
static const char *list_choices(struct buffer *words, const struct option_row *option)
{
	const char *at = is_among(choice_names, option->argument) ? option->help : "";

	words->size = 0;
	for (bool follows_or = false; *at;) {
		size_t length = strcspn(at, " ,;");
		const char *next = at + length;

		if (!strncmp(next, " (", 2))
			next += strcspn(next, ")") + !!strchr(next, ')');
		if (follows_or || *next == ',' || !strncmp(next, " or ", 4))
			buffer_printf(words, "%s%.*s", words->size ? " " : "", (int)length, at);
		if (follows_or)
			return buffer_text(words);
		follows_or = !strncmp(at, "or ", 3);
		at = next + strspn(next, " ,;");
	}
	return "";
}

static bool starts_with_analysis(const struct command *command)
{
	return !strncmp(command_arguments(command), "ANALYSIS", strlen("ANALYSIS"));
}

static bool runs_program(const struct command *command)
{
	return command->groups & GROUP_RECORD;
}

static void add_analysis_names(struct buffer *out)
{
	for (const struct command *const *command = list_commands(); *command; command++)
		if ((*command)->analysis && (*command)->analysis->spec)
			buffer_printf(out, " %s", (*command)->name);
}

static void add_case_label(struct buffer *out, const struct command *command)
{
	buffer_printf(out, "\t%s%s%s)\n", command->name, command->alias ? " | " : "",
		      command->alias ?: "");
}

static const char bash_start[] =
	"# bash completion for weft, generated from its tables.\n"
	"\n"
	"# Sets the caller's options, first and values: what each option that has a value takes.\n"
	"_weft_describe() {\n"
	"	case $1 in\n";

static const char bash_end[] =
	"	esac\n"
	"}\n"
	"\n"
	"_weft_offer() {\n"
	"	local line\n"
	"	while IFS= read -r line; do COMPREPLY+=(\"$line\"); done < <(compgen \"$@\")\n"
	"}\n"
	"\n"
	"_weft_offer_value() {\n"
	"	case $1 in\n"
	"	FILES) compopt -o filenames && _weft_offer -f -- \"$2\" ;;\n"
	"	COMMANDS) compopt -o filenames && _weft_offer -c -- \"$2\" ;;\n"
	"	*) _weft_offer -P \"${2%\"${2##*,}\"}\" -W \"$1\" -- \"${2##*,}\" ;;\n"
	"	esac\n"
	"}\n"
	"\n"
	"_weft() {\n"
	"	local word=$2 options first=FILES pending= arguments=0 at=2\n"
	"	local -A values\n"
	"	COMPREPLY=()\n"
	"	if ((COMP_CWORD == 1)) && [[ $word != -* ]]; then\n"
	"		_weft_offer -W \"$_weft_commands help\" -- \"$word\"\n"
	"		((${#COMPREPLY[@]})) || _weft_offer_value FILES \"$word\"\n"
	"		return\n"
	"	elif [[ ${COMP_WORDS[1]} == help ]]; then\n"
	"		_weft_offer -W \"$_weft_commands\" -- \"$word\"\n"
	"		return\n"
	"	fi\n"
	"	_weft_describe \"${COMP_WORDS[1]}\"\n"
	"	[[ $options ]] || { at=1 && _weft_describe report; }\n"
	"	((COMP_CWORD > 1)) || options+=' --version'\n"
	"	for (( ; at < COMP_CWORD; at++)); do\n"
	"		# Bash makes a word of the \"=\" in --name=value.\n"
	"		if [[ $pending ]]; then\n"
	"			[[ ${COMP_WORDS[at]} == = ]] || pending=\n"
	"		elif [[ ${COMP_WORDS[at]} != -?* ]]; then\n"
	"			((++arguments))\n"
	"		elif [[ ${values[${COMP_WORDS[at]}]+set} ]]; then\n"
	"			pending=${COMP_WORDS[at]}\n"
	"		fi\n"
	"	done\n"
	"	if [[ $pending ]]; then\n"
	"		_weft_offer_value \"${values[$pending]}\" \"$word\"\n"
	"	elif [[ $word == -* ]]; then\n"
	"		_weft_offer -W \"$options\" -- \"$word\"\n"
	"	elif ((arguments)); then\n"
	"		_weft_offer_value FILES \"$word\"\n"
	"	else\n"
	"		_weft_offer_value \"$first\" \"$word\"\n"
	"	fi\n"
	"}\n"
	"\n"
	"complete -F _weft weft\n";

static void add_bash_command(struct buffer *out, const struct command *command)
{
	AUTO_BUFFER values = { 0 };
	AUTO_BUFFER words = { 0 };
	const struct option_row *option;

	add_case_label(out, command);
	buffer_add_text(out, "\t\toptions='");
	for (size_t next = 0; (option = options_next(command->groups, &next));) {
		buffer_printf(out, " --%s", option->name);
		if (!option->argument)
			continue;
		const char *value = is_among(path_names, option->argument)
					    ? "FILES"
					    : list_choices(&words, option);

		buffer_printf(&values, " [--%s]='%s'", option->name, value);
		if (option->letter)
			buffer_printf(&values, " [-%c]='%s'", option->letter, value);
	}
	buffer_printf(out, "'\n\t\tvalues=(%s )\n", buffer_text(&values));
	if (runs_program(command)) {
		buffer_add_text(out, "\t\tfirst=COMMANDS\n");
	} else if (starts_with_analysis(command)) {
		buffer_add_text(out, "\t\tfirst='");
		add_analysis_names(out);
		buffer_add_text(out, "'\n");
	}
	buffer_add_text(out, "\t\t;;\n");
}

void add_bash_completion(struct buffer *out)
{
	buffer_add_text(out, bash_start);
	for (const struct command *const *command = list_commands(); *command; command++)
		add_bash_command(out, *command);
	buffer_add_text(out, bash_end);
	buffer_add_text(out, "_weft_commands='");
	for (const struct command *const *command = list_commands(); *command; command++) {
		buffer_printf(out, " %s", (*command)->name);
		if ((*command)->alias)
			buffer_printf(out, " %s", (*command)->alias);
	}
	buffer_add_text(out, "'\n");
}

static const char zsh_middle[] = ")\n"
				 "\n"
				 "if ((CURRENT == 2)) && [[ $PREFIX != -* ]]; then\n"
				 "	_describe -t commands command subcommands || _files\n"
				 "	return\n"
				 "elif [[ $words[2] == help ]]; then\n"
				 "	_describe -t commands command subcommands\n"
				 "	return\n"
				 "elif ((${subcommands[(I)${(b)words[2]}:*]})); then\n"
				 "	command=$words[2]\n"
				 "	shift words\n"
				 "	((CURRENT--))\n"
				 "fi\n"
				 "\n"
				 "case $command in\n";

/* For the inside of single quotes, and of a specification of _arguments. */
static void add_zsh_text(struct buffer *out, const char *text)
{
	for (; *text; text++) {
		if (*text == '\'')
			buffer_add_text(out, "'\\''");
		else
			buffer_printf(out, "%s%c", strchr("[]:\\", *text) ? "\\" : "", *text);
	}
}

static void add_zsh_option(struct buffer *out, const struct option_row *option, const char *form)
{
	AUTO_BUFFER words = { 0 };

	buffer_printf(out, "\t\t\t'%s%s[", option->type == OPTION_LIST ? "*" : "", form);
	add_zsh_text(out, option->help);
	buffer_add_char(out, ']');
	if (option->argument) {
		const char *choices = list_choices(&words, option);

		buffer_add_char(out, ':');
		add_zsh_text(out, option->argument);
		if (*choices && option->type == OPTION_LIST)
			buffer_printf(out, ":_sequence compadd - %s", choices);
		else if (*choices)
			buffer_printf(out, ":(%s)", choices);
		else
			buffer_add_text(out,
					is_among(path_names, option->argument) ? ":_files" : ": ");
	}
	buffer_add_text(out, "' \\\n");
}

static void add_zsh_command(struct buffer *out, const struct command *command)
{
	const struct option_row *option;

	add_case_label(out, command);
	buffer_add_text(out, "\t\t_arguments -s -S \\\n");
	for (size_t next = 0; (option = options_next(command->groups, &next));) {
		AUTO_FREE char *name =
			xasprintf("--%s%s", option->name, option->argument ? "=" : "");

		add_zsh_option(out, option, name);
		if (option->letter)
			add_zsh_option(
				out, option,
				(char[]){ '-', option->letter, option->argument ? '+' : 0, 0 });
	}
	if (starts_with_analysis(command)) {
		buffer_add_text(out, "\t\t\t'1:analysis:(");
		add_analysis_names(out);
		buffer_add_text(out, ")' \\\n");
	}
	buffer_printf(out, "\t\t\t'%s'\n\t\t;;\n",
		      runs_program(command) ? "*:::command:_normal" : "*:trace:_files");
}

static void add_zsh_summary(struct buffer *out, const char *name, const char *summary)
{
	buffer_printf(out, "\t'%s:", name);
	add_zsh_text(out, summary);
	buffer_add_text(out, "'\n");
}

void add_zsh_completion(struct buffer *out)
{
	buffer_add_text(out, "#compdef weft\n# Generated from weft's tables.\n\n"
			     "local command=report\nlocal -a subcommands=(\n");
	for (const struct command *const *command = list_commands(); *command; command++) {
		add_zsh_summary(out, (*command)->name, (*command)->summary);
		if ((*command)->alias)
			add_zsh_summary(out, (*command)->alias, (*command)->summary);
	}
	add_zsh_summary(out, "help", "a command's options, with examples");
	buffer_add_text(out, zsh_middle);
	for (const struct command *const *command = list_commands(); *command; command++)
		add_zsh_command(out, *command);
	buffer_add_text(out, "esac\n");
}
