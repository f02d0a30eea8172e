#include "api/handles.h"
#include "base/escape.h"

enum weft_code weft_error_code(const struct weft_error *error)
{
	return ((const struct error *)error)->kind == ERROR_USAGE ? WEFT_ERROR_USAGE
								  : WEFT_ERROR_FAILED;
}

const char *weft_error_message(const struct weft_error *error)
{
	return ((const struct error *)error)->message;
}

const char *weft_error_advice(const struct weft_error *error)
{
	return ((const struct error *)error)->advice ?: "";
}

void weft_error_free(struct weft_error *error)
{
	error_free((struct error *)error);
}

char *weft_printable(const char *text)
{
	struct buffer out = { 0 };

	add_printable(&out, text, strlen(text));
	return buffer_text(&out);
}

struct weft_error *publish_error(struct error *error)
{
	if (error) {
		AUTO_FREE char *raw = error->message;

		error->message = weft_printable(raw);
	}
	return (struct weft_error *)error;
}

struct weft_error *weft_error_create(const char *format, ...)
{
	AUTO_BUFFER message = { 0 };

	buffer_printf_varargs(&message, format);
	return publish_error(error_new("%s", buffer_text(&message)));
}
