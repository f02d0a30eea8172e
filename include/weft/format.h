/*
 * A format of your own: two functions that know a file and read it into a builder. It is given to
 * the timeline that needs it, and is then read, aligned, analyzed and written like any other.
 *
 *	static bool recognize(void *context, const void *head, size_t size)
 *	{
 *		return size >= 4 && !memcmp(head, "TICK", 4);
 *	}
 *
 *	static struct weft_error *read_ticks(void *context, FILE *file,
 *					     struct weft_builder *builder)
 *	{
 *		...
 *	}
 *
 *	const struct weft_format ticks = { .size = sizeof(ticks), .name = "ticks",
 *					   .recognize = recognize, .read = read_ticks };
 *	const struct weft_format *formats[] = { &ticks, NULL };
 *	struct weft_open_options options = { .size = sizeof(options), .formats = formats };
 *
 * Both run within weft_timeline_open(), on its thread. A pipe has been saved by then, and a file in
 * zstd or gzip unpacked. A folder is not offered.
 */
#ifndef WEFT_FORMAT_H
#define WEFT_FORMAT_H

#include <stdio.h>
#include <weft/builder.h>

#ifdef __cplusplus
extern "C" {
#endif

struct weft_format {
	size_t size;
	const char *name; /* For weft_source_format(). */
	/* Whether the file looks like this format, sound or not. @head has up to 64 KiB. */
	bool (*recognize)(void *context, const void *head, size_t size);
	/*
	 * Adds all its events. @file is at its start, can seek, and has no descriptor. It and
	 * @builder are the library's, and last until the return.
	 *
	 * Fail only if nothing is usable, with weft_error_create(); the path is put before the
	 * message. Otherwise call weft_builder_mark_damage(), and go on.
	 */
	struct weft_error *(*read)(void *context, FILE *file, struct weft_builder *builder);
	void *context;
};

#ifdef __cplusplus
}
#endif

#endif
