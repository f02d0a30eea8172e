#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <sys/resource.h>
#include <unistd.h>

#include "internal.h"

bool weft_is_within_file_limit(uint64_t size)
{
	struct rlimit limit;

	errno = EFBIG;
	return getrlimit(RLIMIT_FSIZE, &limit) || size <= limit.rlim_cur;
}

/* A negative @offset writes at the descriptor's current position. */
bool weft_write_at(int descriptor, const void *data, size_t size, off_t offset)
{
	off_t start = offset < 0 ? lseek(descriptor, 0, SEEK_CUR) : offset;

	if (start >= 0 && !weft_is_within_file_limit(start + size))
		return false;
	for (size_t done = 0; done < size;) {
		const char *rest = (const char *)data + done;
		ssize_t written = offset < 0 ? write(descriptor, rest, size - done)
					     : pwrite(descriptor, rest, size - done, offset + done);

		if (written >= 0)
			done += written;
		else if (errno != EINTR)
			return false;
	}
	return true;
}

bool weft_flush(struct text_out *out)
{
	out->has_failed = out->has_failed ||
			  !weft_write_at(out->descriptor, out->start, out->at - out->start, -1);
	out->at = out->start;
	return !out->has_failed;
}

static void put_character(struct text_out *out, char character)
{
	if (out->at == out->end && out->descriptor >= 0)
		weft_flush(out);
	if (out->at < out->end)
		*out->at++ = character;
}

static void put_number(struct text_out *out, unsigned long long number, unsigned base)
{
	if (number >= base)
		put_number(out, number / base, base);
	put_character(out, "0123456789abcdef"[number % base]);
}

void weft_print(struct text_out *out, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	for (; *format; format++) {
		if (*format != '%') {
			put_character(out, *format);
		} else if (*++format == 's') {
			for (const char *text = va_arg(arguments, const char *); *text; text++)
				put_character(out, *text);
		} else if (*format == 'u') {
			put_number(out, va_arg(arguments, unsigned), 10);
		} else {
			format += 2;
			put_number(out, va_arg(arguments, unsigned long long),
				   *format == 'x' ? 16 : 10);
		}
	}
	va_end(arguments);
	*out->at = '\0';
}

char *weft_read_line(const char *path, char *line, size_t size)
{
	int descriptor = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t length = descriptor < 0 ? 0 : read(descriptor, line, size - 1);

	if (descriptor >= 0)
		close(descriptor);
	line[length > 0 ? length : 0] = '\0';
	line[strcspn(line, "\n")] = '\0';
	return line;
}

void weft_warn(const char *what, const char *path, int cause)
{
	char line[256];
	struct text_out out = TEXT_OUT(line, STDERR_FILENO);

	weft_print(&out, TRACER_NAME ": %s%s%s%s\n", what, path, cause ? ": " : "",
		   cause ? strerrordesc_np(cause) ?: "?" : "");
	weft_flush(&out);
}
