/*
 * The names and fields that LTTng gives to the kernel's events.
 *
 * Fields are words of the form NAME:TYPE or NAME:TYPE=FROM. TYPE is "str", or "s", "u" or "x" (for
 * hexadecimal) and a number of bits. FROM is the recorded field, if its name differs; or #N for a
 * system call's argument; or @RULE, @RULE.FIELD for a value that must be worked out. A field that
 * was not recorded is left out, but a schema does not apply if its first field is missing.
 */
#pragma once

struct lttng_schema {
	const char *recorded; /* The kernel's name, without its system. */
	const char *name;     /* LTTng's name, or NULL if it is the same. */
	const char *fields;
};

/* Each returns NULL if there is none. */
const struct lttng_schema *find_event_schema(const char *recorded);
const struct lttng_schema *find_syscall_schema(const char *call);
