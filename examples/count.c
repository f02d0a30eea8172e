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

static void check(struct weft_error *error)
{
	if (error) {
		fprintf(stderr, "count: %s\n%s", weft_error_message(error),
			weft_error_advice(error));
		exit(weft_error_code(error));
	}
}

static void print_counts(const struct weft_timeline *timeline, const uint64_t *counts)
{
	const struct weft_class *type;

	for (size_t i = 0; (type = weft_timeline_class(timeline, i)); i++) {
		if (counts[i] && weft_class_kind(type) == WEFT_KIND_EVENT) {
			/* A name from a trace must not drive the terminal. */
			char *name = weft_printable(weft_class_name(type));

			printf("%10" PRIu64 " %s\n", counts[i], name);
			free(name);
		}
	}
}

int main(int argc, char **argv)
{
	struct weft_timeline *timeline;
	struct weft_cursor *cursor;
	const char *message;

	check(weft_timeline_open((const char *const *)argv + 1, NULL, &timeline));
	uint64_t *counts = calloc(weft_timeline_class_count(timeline), sizeof(*counts));

	if (!counts)
		abort();
	check(weft_cursor_open(timeline, NULL, &cursor));
	for (const struct weft_event *event; (event = weft_cursor_next(cursor));)
		counts[weft_class_index(weft_event_class(event))]++;
	weft_cursor_close(cursor);

	print_counts(timeline, counts);
	for (size_t i = 0; (message = weft_timeline_message(timeline, i, NULL)); i++)
		fprintf(stderr, "count: %s\n", message);
	free(counts);
	weft_timeline_close(timeline);
	return 0;
}
