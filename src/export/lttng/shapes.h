/*
 * The names and fields that LTTng gives to the kernel's events.
 *
 * Fields are words of the form NAME:TYPE or NAME:TYPE=FROM. TYPE is "str", or "s", "u" or "x" (for
 * hexadecimal) and a number of bits. FROM is the recorded field, if its name differs; or #N for a
 * system call's argument; or @RULE, @RULE.FIELD for a value that must be worked out. A field that
 * was not recorded is left out, but a shape does not apply to an event that lacks its first.
 */
#pragma once

struct shape {
	const char *recorded; /* Without its system. */
	const char *name;     /* NULL if it is the same. */
	const char *fields;
};

/* Each returns NULL if there is none. */
const struct shape *find_event_shape(const char *recorded);
const struct shape *find_syscall_shape(const char *call);
