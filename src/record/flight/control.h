/*
 * How "weft snapshot" reaches a flight recorder: a socket named after the recorder's output, in a
 * folder that only the user can enter. A request is a label. The answer is a path or an error.
 */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "base/error.h"

#define LABEL_SIZE 64

struct control_socket {
	int descriptor; /* To poll. */
	char *path;	/* NULL if it is not open. */
};

MUST_CHECK struct error *control_open(struct control_socket *control, const char *output);
void control_close(struct control_socket *control);
/* Returns a client that waits for its answer, or -1. */
int control_accept(const struct control_socket *control, char label[static LABEL_SIZE]);
/* Closes @client. */
void control_answer(int client, bool is_saved, const char *text);

/* Asks the recorder of @output, or with NULL each of this user's. Writes the paths to @file. */
MUST_CHECK struct error *control_ask(const char *output, const char *label, FILE *file);
