/* A program that the build runs. It writes man pages and completions from the command's tables. */
#pragma once

#include "cli/command.h"

void add_overview_page(struct buffer *out);
void add_command_page(struct buffer *out, const struct command *command);
void add_bash_completion(struct buffer *out);
void add_zsh_completion(struct buffer *out);
