/* The arguments of a system call: `fd: 1, buf: 0x7ffd2000 (68:69:0a), count: 3`. */
#pragma once

#include "formats/ftrace/values.h"

#define MAX_ARGUMENTS 8

/* Room for the names of what pointers point to, such as "__buf_val". */
struct argument_names {
	char items[MAX_ARGUMENTS][64];
};

/* Adds the arguments to @event. False if @text has another form; some may then have been added. */
bool arguments_parse(struct text text, struct argument_names *names, struct text_event *event);
