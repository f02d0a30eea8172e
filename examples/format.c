/*
 * Adds a format, and times the spans of any traces, in that format or Weft's own.
 *
 *	cc format.c -o format $(pkg-config --cflags --libs weft)
 *	./format board.tick
 *
 * The format is a microcontroller's: "TICK", the rate of its counter, and then records. Each is the
 * counter, a task's number, and 1 as a job begins or 0 as it ends. All are little-endian words of
 * 32 bits.
 */
#include <endian.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <weft/weft.h>

static bool recognize(void *context, const void *head, size_t size)
{
	return size >= 4 && !memcmp(head, "TICK", 4);
}

static struct weft_error *read_ticks(void *context, FILE *file, struct weft_builder *builder)
{
	uint32_t header[2], record[3];
	int64_t time = 0;
	size_t size;

	if (!fread(header, sizeof(header), 1, file))
		return weft_error_create("the header is cut short");
	weft_builder_set_clock(builder, WEFT_CLOCK_CYCLES, le32toh(header[1]));
	while ((size = fread(record, 1, sizeof(record), file)) == sizeof(record)) {
		time += (uint32_t)(le32toh(record[0]) - time); /* The counter wraps. */
		weft_builder_begin(builder, record[2] ? "job_begin" : "job_end", time);
		weft_builder_set_thread(builder, WEFT_NO_ID, (int32_t)le32toh(record[1]), NULL);
		struct weft_error *error = weft_builder_commit(builder);

		if (error)
			return error;
	}
	return size ? weft_builder_mark_damage(builder, time, time, ftell(file) - size,
					       "the last record is cut short")
		    : NULL;
}

static void check(struct weft_error *error)
{
	if (error) {
		fprintf(stderr, "format: %s\n%s", weft_error_message(error),
			weft_error_advice(error));
		exit(weft_error_code(error));
	}
}

int main(int argc, char **argv)
{
	const struct weft_format ticks = {
		.size = sizeof(ticks), .name = "ticks", .recognize = recognize, .read = read_ticks
	};
	const struct weft_format *formats[] = { &ticks, NULL };
	struct weft_open_options options = { .size = sizeof(options), .formats = formats };
	struct weft_timeline *timeline;
	struct weft_result *result;
	const char *message;

	check(weft_timeline_open((const char *const *)argv + 1, &options, &timeline));
	check(weft_analyze(timeline, "spans", NULL, &result));
	check(weft_result_print(result, stdout));
	for (size_t i = 0; (message = weft_timeline_message(timeline, i, NULL)); i++)
		fprintf(stderr, "format: %s\n", message);
	weft_result_free(result);
	weft_timeline_close(timeline);
	return 0;
}
