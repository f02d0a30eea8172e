/*
 * Copies a trace, with an event "slow_exit" where each VM exit of more than 10 ms begins.
 *
 *	cc inject.c -o inject $(pkg-config --cflags --libs weft)
 *	./inject perf.data annotated
 *	weft print -e slow_exit annotated
 */
#include <stdio.h>
#include <stdlib.h>
#include <weft/weft.h>

static void check(struct weft_error *error)
{
	if (error) {
		fprintf(stderr, "inject: %s\n%s", weft_error_message(error),
			weft_error_advice(error));
		exit(weft_error_code(error));
	}
}

static int64_t integer_or(const struct weft_table *table, size_t row, const char *column,
			  int64_t value)
{
	weft_table_integer(table, row, column, &value);
	return value;
}

static void mark_slow_exits(const char *const *paths, struct weft_builder *marks)
{
	struct weft_analysis_options options = { .size = sizeof(options),
						 .threshold_ns = 10000000 };
	struct weft_timeline *timeline;
	struct weft_result *result;

	check(weft_timeline_open(paths, NULL, &timeline));
	check(weft_analyze(timeline, "exits", &options, &result));
	const struct weft_table *slow = weft_result_table(result, "slow");

	for (size_t row = 0; row < weft_table_row_count(slow); row++) {
		int32_t tid = (int32_t)integer_or(slow, row, "tid", WEFT_NO_ID);

		weft_builder_begin(marks, "slow_exit", integer_or(slow, row, "time_ns", 0));
		weft_builder_set_thread(marks, WEFT_NO_ID, tid, NULL);
		weft_builder_add_text(marks, "reason", weft_table_text(slow, row, "key"));
		weft_builder_add_signed(marks, "duration_ns",
					integer_or(slow, row, "duration_ns", 0));
		check(weft_builder_commit(marks));
	}
	weft_result_free(result);
	weft_timeline_close(timeline);
}

int main(int argc, char **argv)
{
	if (argc != 3) {
		fputs("Usage: inject TRACE OUT\n", stderr);
		return 2;
	}
	const char *paths[] = { argv[1], NULL };
	struct weft_builder *injected[2] = { NULL };
	struct weft_open_options options = { .size = sizeof(options), .injected = injected };
	struct weft_timeline *timeline;

	check(weft_builder_create("marks", &injected[0]));
	mark_slow_exits(paths, injected[0]);
	check(weft_timeline_open(paths, &options, &timeline));
	check(weft_timeline_write(timeline, argv[2], NULL));
	weft_timeline_close(timeline);
	weft_builder_free(injected[0]);
	return 0;
}
