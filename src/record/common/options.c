#include "record/common/options.h"

#include <stdio.h>

#include "base/buffer.h"

void record_message(const struct record_options *options, const char *kind, const char *format, ...)
{
	AUTO_BUFFER message = { 0 };

	buffer_printf_varargs(&message, format);
	if (options->messages)
		dprintf(options->messages, "weft: %s%s%s\n", kind ?: "", kind ? ": " : "",
			buffer_text(&message));
	else
		options->tell(kind, buffer_text(&message));
}
