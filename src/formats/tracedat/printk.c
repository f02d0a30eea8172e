#include "formats/tracedat/printk.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

#include "symbols/symbols.h"

/* The kernel prints into one page, so nothing real is wider or longer. */
#define MAX_WIDTH 4096
#define MAX_MESSAGE_SIZE (64 << 10)

struct printk_conversion {
	char flags[8];
	int width, precision; /* A precision of -1 is none. */
	size_t size;	      /* Of an integer. */
};

/* Unescapes in place. The kernel escapes these three, but not the backslash itself. */
static char *unescape(char *text)
{
	char *out = text;

	for (const char *at = text; *at; at++) {
		if (at[0] == '\\' && at[1] && strchr("nt\"", at[1])) {
			at++;
			*out++ = (char)(*at == 'n' ? '\n' : *at == 't' ? '\t' : '"');
		} else {
			*out++ = *at;
		}
	}
	*out = '\0';
	return text;
}

void printk_add_formats(struct printk *printk, struct arena *arena, struct bytes table,
			uint64_t shift)
{
	char *rest = table.size ? arena_strndup(arena, (const char *)table.data, table.size) : NULL;

	for (char *line; (line = strsep(&rest, "\n"));) {
		char *opening = strchr(line, '"'), *closing = strrchr(line, '"');

		if (opening == closing)
			continue;
		*closing = '\0';
		map_put(&printk->formats, strtoull(line, NULL, 16) + shift, unescape(opening + 1));
	}
}

static uint64_t take_integer(struct bytes *arguments, size_t size)
{
	bytes_take(arguments, -arguments->position % min(size, sizeof(uint32_t)));
	return bytes_word(arguments, size);
}

static int take_count(const char **at, struct bytes *arguments)
{
	long count = 0;

	if (**at == '*') {
		count = (int32_t)take_integer(arguments, sizeof(int32_t));
		++*at;
	} else if (isdigit((unsigned char)**at)) {
		count = strtol(*at, (char **)at, 10);
	}
	return (int)max(min(count, (long)MAX_WIDTH), -(long)MAX_WIDTH);
}

/* Parses a conversion from after the "%" up to its letter. */
static struct printk_conversion parse_conversion(const struct printk *printk, const char **at,
						 struct bytes *arguments)
{
	struct printk_conversion conversion = { .precision = -1, .size = sizeof(int32_t) };
	size_t flags = strspn(*at, "-+ #0");

	memcpy(conversion.flags, *at, min(flags, sizeof(conversion.flags) - 1));
	*at += flags;
	conversion.width = take_count(at, arguments);
	if (**at == '.') {
		++*at;
		conversion.precision = take_count(at, arguments);
	}
	if (!**at || !strchr("hlLzZt", **at))
		return conversion;
	char length = *(*at)++;
	bool doubled = **at == length;

	*at += doubled;
	if (length == 'h')
		conversion.size = doubled ? 1 : 2;
	else
		conversion.size = doubled || length == 'L' ? 8 : printk->long_size;
	return conversion;
}

static void add_integer(const struct printk_conversion *conversion, char letter, uint64_t value,
			struct buffer *out)
{
	unsigned unused = 64 - 8 * conversion->size;
	char format[sizeof(conversion->flags) + 8];

	if (letter == 'd' || letter == 'i')
		value = (int64_t)(value << unused) >> unused;
	/* Unlike the C library, the kernel puts "0x" before a zero too. */
	if (!value && letter == 'x' && strchr(conversion->flags, '#') && !conversion->width)
		buffer_add_text(out, "0x");
	snprintf(format, sizeof(format), "%%%s*.*ll%c", conversion->flags, letter);
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
	buffer_printf(out, format, conversion->width, conversion->precision, (long long)value);
#pragma GCC diagnostic pop
}

static void add_string(const struct printk_conversion *conversion, const char *text,
		       struct buffer *out)
{
	int width = strchr(conversion->flags, '-') ? -abs(conversion->width) : conversion->width;

	buffer_printf(out, "%*.*s", width, conversion->precision, text);
}

/*
 * Since 4.16 the kernel stores the text of what must be dereferenced, such as %pI4 and %pM. Before,
 * it stored the pointer, whose bytes are not all printable.
 */
static bool holds_text(struct bytes arguments)
{
	const char *text = bytes_string(&arguments);
	size_t length = strlen(text);

	for (size_t i = 0; i < length; i++)
		if (!isprint((unsigned char)text[i]))
			return false;
	return length;
}

/* @at is at the "p", and is left at the last letter that belongs to it. */
static void add_pointer(const struct printk *printk, const struct printk_conversion *conversion,
			const char **at, struct bytes *arguments, struct buffer *out)
{
	const char *extension = *at + 1;
	bool extended = isalnum((unsigned char)*extension);
	bool is_code = extended && strchr("sSfF", *extension) && strncmp(extension, "fw", 2) != 0;
	struct symbol symbol;

	while (isalnum((unsigned char)(*at)[1]))
		++*at;
	if (extended && !is_code && !strchr("xKe", *extension) && holds_text(*arguments)) {
		add_string(conversion, bytes_string(arguments), out);
		return;
	}
	uint64_t address = take_integer(arguments, printk->long_size);

	if (!is_code || !symbols_find(printk->symbols, NO_ID, address, &symbol) || !symbol.name)
		buffer_printf(out, "0x%" PRIx64, address);
	else if (isupper((unsigned char)*extension))
		buffer_printf(out, "%s+0x%" PRIx64, symbol.name, symbol.offset);
	else
		add_string(conversion, symbol.name, out);
}

/* Returns false at a conversion that the kernel would not know either. */
static bool add_conversion(const struct printk *printk, const char **at, struct bytes *arguments,
			   struct buffer *out)
{
	struct printk_conversion conversion = parse_conversion(printk, at, arguments);

	if (**at == '%')
		buffer_add_char(out, '%');
	else if (**at == 'c')
		add_string(&conversion, (char[]){ (char)bytes_u8(arguments), '\0' }, out);
	else if (**at == 's')
		add_string(&conversion, bytes_string(arguments), out);
	else if (**at == 'p')
		add_pointer(printk, &conversion, at, arguments, out);
	else if (**at && strchr("diouxX", **at))
		add_integer(&conversion, **at, take_integer(arguments, conversion.size), out);
	else
		return false;
	return !arguments->overrun;
}

void printk_put(const struct printk *printk, uint64_t address, struct buffer *out)
{
	const char *text = map_get(&printk->formats, address);

	if (text)
		buffer_add(out, text, strnlen(text, MAX_MESSAGE_SIZE));
	else
		buffer_printf(out, "(no text for 0x%" PRIx64 ")", address);
}

void printk_format(const struct printk *printk, uint64_t address, struct bytes arguments,
		   struct buffer *out)
{
	const char *at = map_get(&printk->formats, address);

	if (!at) {
		buffer_printf(out, "(no format for 0x%" PRIx64 ")", address);
		while (bytes_left(&arguments) >= sizeof(uint32_t))
			buffer_printf(out, " %08" PRIx32, bytes_u32(&arguments));
		return;
	}
	for (; *at && out->size < MAX_MESSAGE_SIZE; at++) {
		const char *start = at;
		size_t before = out->size;

		if (*at != '%') {
			buffer_add_char(out, *at);
			continue;
		}
		at++;
		if (!add_conversion(printk, &at, &arguments, out)) {
			/* What cannot be filled in is shown as it stands. */
			out->size = before;
			buffer_add(out, start, strnlen(start, MAX_MESSAGE_SIZE));
			return;
		}
	}
}
