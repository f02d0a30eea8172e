/* weft-manual FOLDER BASH ZSH: writes the man pages into FOLDER, and the two completions. */
#include <errno.h>
#include <sys/stat.h>

#include "cli/manual/manual.h"

/* Empties @text. */
static struct error *save(const char *path, struct buffer *text)
{
	FILE *file = fopen(path, "we");
	bool is_written = file && fwrite(text->data, text->size, 1, file);

	text->size = 0;
	return !file || fclose(file) || !is_written ? error_errno("%s", path) : NULL;
}

static struct error *save_page(const char *folder, const char *command, struct buffer *text)
{
	AUTO_FREE char *path = xasprintf("%s/weft%s%s.1", folder, *command ? "-" : "", command);

	return save(path, text);
}

static struct error *save_all(const char *folder, const char *bash, const char *zsh)
{
	AUTO_BUFFER text = { 0 };

	if (mkdir(folder, 0777) && errno != EEXIST)
		return error_errno("%s", folder);
	add_overview_page(&text);
	TRY(save_page(folder, "", &text));
	for (const struct command *const *command = list_commands(); *command; command++) {
		add_command_page(&text, *command);
		TRY(save_page(folder, (*command)->name, &text));
		if (!(*command)->alias)
			continue;
		buffer_printf(&text, ".so man1/weft-%s.1\n", (*command)->name);
		TRY(save_page(folder, (*command)->alias, &text));
	}
	add_bash_completion(&text);
	TRY(save(bash, &text));
	add_zsh_completion(&text);
	return save(zsh, &text);
}

int main(int count, char **arguments)
{
	struct error *error = count == 4 ? save_all(arguments[1], arguments[2], arguments[3])
					 : error_usage("name a folder and two files");

	if (!error)
		return STATUS_DONE;
	complain(NULL, error->message);
	error_free(error);
	return STATUS_FAILED;
}
