#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <weft/tracer.h>

struct weft_tracer_event weft_tracer_printf_event = { &weft__off };

__attribute__((constructor(101))) static void declare(void)
{
	static const struct weft_tracer_field fields[] = { { "text", WEFT_TRACER_STRING }, { 0 } };

	weft_tracer_declare(&weft_tracer_printf_event, "weft:printf", fields);
}

void weft_tracer_printf(const char *format, ...)
{
	int error_number = errno;
	char text[4096];
	va_list arguments;

	va_start(arguments, format);
	if (vsnprintf(text, sizeof(text), format, arguments) < 0)
		*text = '\0';
	va_end(arguments);
	errno = error_number;
	size_t size = strlen(text) + 1;
	char *at = weft_tracer_reserve(&weft_tracer_printf_event, size);

	if (at)
		weft_tracer_commit(mempcpy(at, text, size));
}
