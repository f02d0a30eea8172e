#include "record/common/options.h"

#include <stdio.h>

#include "base/buffer.h"

void record_message(const struct record_options *options, const char *kind, const char *format, ...)
{
	AUTO_BUFFER message = { 0 };
	va_list arguments;

	va_start(arguments, format);
	buffer_vprintf(&message, format, arguments);
	va_end(arguments);
	if (options->messages)
		dprintf(options->messages, "weft: %s%s%s\n", kind ?: "", kind ? ": " : "",
			buffer_text(&message));
	else
		options->tell(kind, buffer_text(&message));
}
