#include "formats/ftrace/arguments.h"

#include <stdio.h>

/* The colon of "fd: ", or of "unsigned int fd: " as the option "verbose" prints it; or NULL. */
static const char *colon_after_name(const char *at, const char *end)
{
	const char *colon = at;

	while (colon < end && (is_name_part(*colon) || *colon == ' ' || *colon == '*'))
		colon++;
	return colon > at && colon + 1 < end && !strncmp(colon, ": ", 2) ? colon : NULL;
}

/* The comma before the next argument, or @end. Strings are printed with nothing escaped. */
static const char *argument_end(const char *at, const char *end)
{
	char closing = '\0';

	for (; at < end; at++) {
		if (!closing && *at == ',')
			break;
		if (!closing && (*at == '"' || *at == '('))
			closing = *at == '"' ? '"' : ')';
		else if (*at == closing &&
			 (closing == ')' || (at[1] == ',' && colon_after_name(at + 2, end))))
			closing = '\0';
	}
	return at;
}

/* What follows a pointer: a string in quotes, or in brackets its bytes or another remark. */
static struct text_value pointed_value(struct text text)
{
	struct text_value value = { .type = VALUE_TEXT,
				    .text = { text.data + 1, text.length - 2 } };
	size_t bytes = strspn(value.text.data, "0123456789abcdef:");

	if (*text.data == '(' &&
	    (bytes == value.text.length || !strncmp(value.text.data + bytes, ", ...", 5)))
		value.type = VALUE_WORDS;
	return value;
}

/* A value that is no number, such as "O_RDONLY|O_CLOEXEC", is text. */
static void add_argument(struct text name, struct text text, unsigned base, char *pointed_name,
			 size_t room, struct text_event *event)
{
	const char *at = text.data, *end = text.data + text.length;
	struct text_value number = { name };

	if (!take_number(&at, base, &number) || (at != end && *at != ' ')) {
		event_add(event, (struct text_value){ name, VALUE_TEXT, .text = text });
		return;
	}
	/* Only openat's mode has a leading zero. */
	if (text.data[0] == '0' && is_digit(text.data[1]) && text_equals(name, "mode"))
		number.integer = strtoull(text.data, NULL, 8);
	number.type = VALUE_HEX;
	event_add(event, number);
	if (end - at < 3)
		return;
	snprintf(pointed_name, room, "__%.*s_val", (int)name.length, name.data);
	event_add(event, pointed_value(text_between(at + 1, end)))->name = text_of(pointed_name);
}

bool arguments_parse(struct text text, struct argument_names *names, struct text_event *event)
{
	const char *at = text.data, *end = text.data + text.length;
	/* Older kernels print hex with no prefix. Where there is one, the others are decimal. */
	unsigned base = memmem(text.data, text.length, ": 0x", 4) ? 10 : 16;

	for (size_t i = 0; (at = after_blanks(at)) < end; i++) {
		const char *colon = colon_after_name(at, end), *start = colon;
		const char *next = argument_end(at, end);
		/* The operation of futex is printed with no name. */
		bool is_operation = !colon && !strncmp(at, "FUTEX_", 6);

		if (i == MAX_ARGUMENTS || (!colon && !is_operation))
			return false;
		while (colon && start > at && is_name_part(start[-1]))
			start--;
		struct text name = colon ? text_between(start, colon) : text_of("op");

		if (!name.length || event_value(event, name))
			return false;
		add_argument(name, text_trim(text_between(colon ? colon + 2 : at, next)), base,
			     names->items[i], sizeof(names->items[i]), event);
		at = next + (next < end);
	}
	return true;
}
