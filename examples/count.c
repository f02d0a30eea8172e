/*
 * Counts the events of each class in some traces.
 *
 *	cc count.c -o count $(pkg-config --cflags --libs weft)
 *	./count perf.data trace.dat
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <weft/weft.h>

/* Names and messages hold text from the trace, which must not drive the terminal. */
static void put_line(FILE *file, const char *text)
{
	char *line = weft_printable(text);

	fprintf(file, "%s\n", line);
	free(line);
}

static void count_events(struct weft_timeline *timeline, uint64_t *counts)
{
	struct weft_cursor *cursor = weft_cursor_open(timeline);

	for (const struct weft_event *event; (event = weft_cursor_next(cursor));)
		counts[weft_class_index(weft_event_class(event))]++;
	weft_cursor_close(cursor);
}

static void print_counts(const struct weft_timeline *timeline, const uint64_t *counts)
{
	const struct weft_class *class;
	const char *warning;

	for (size_t i = 0; (class = weft_timeline_class(timeline, i)); i++) {
		if (counts[i] && weft_class_kind(class) == WEFT_KIND_EVENT) {
			printf("%10" PRIu64 " ", counts[i]);
			put_line(stdout, weft_class_name(class));
		}
	}
	for (size_t i = 0; (warning = weft_timeline_warning(timeline, i, NULL)); i++)
		put_line(stderr, warning);
}

int main(int argc, char **argv)
{
	struct weft_timeline *timeline;
	struct weft_error *error =
		weft_timeline_open((const char *const *)argv + 1, NULL, &timeline);

	if (error) {
		put_line(stderr, weft_error_message(error));
		weft_error_free(error);
		return 1;
	}
	uint64_t *counts = calloc(weft_timeline_class_count(timeline), sizeof(*counts));
	int status = !counts;

	if (counts) {
		count_events(timeline, counts);
		print_counts(timeline, counts);
	}
	free(counts);
	weft_timeline_close(timeline);
	return status;
}
