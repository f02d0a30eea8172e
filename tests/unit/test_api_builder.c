/* Building, injecting and writing events, and formats of the user's, through libweft.so. */
#include <ftw.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <weft/weft.h>

#include "unit.h"

struct fixture {
	char folder[32];
	struct weft_builder *builder;
	struct weft_timeline *timeline;
	struct weft_cursor *cursor;
};

static int set_up(void **state)
{
	struct fixture *fixture = *state = calloc(1, sizeof(*fixture));

	snprintf(fixture->folder, sizeof(fixture->folder), "weft-api-XXXXXX");
	return !mkdtemp(fixture->folder) || chdir(fixture->folder) ||
	       weft_builder_create("built", &fixture->builder);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
	return remove(path);
}

static void close_timeline(struct fixture *fixture)
{
	weft_cursor_close(fixture->cursor);
	weft_timeline_close(fixture->timeline);
	fixture->cursor = NULL;
	fixture->timeline = NULL;
}

static int tear_down(void **state)
{
	struct fixture *fixture = *state;
	int status = chdir("..") || nftw(fixture->folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);

	close_timeline(fixture);
	weft_builder_free(fixture->builder);
	free(fixture);
	return status;
}

static void assert_fine(struct weft_error *error)
{
	if (error)
		fail_msg("%s", weft_error_message(error));
}

static void assert_refused(struct weft_error *error, const char *words)
{
	assert_non_null(error);
	if (!strstr(weft_error_message(error), words))
		fail_msg("%s", weft_error_message(error));
	weft_error_free(error);
}

static void write_file(const char *path, const char *text)
{
	FILE *file = fopen(path, "w");

	fputs(text, file);
	fclose(file);
}

static struct weft_error *try_open(struct fixture *fixture, const char *path,
				   struct weft_open_options options)
{
	options.size = sizeof(options);
	close_timeline(fixture);
	return weft_timeline_open((const char *[]){ path, NULL }, &options, &fixture->timeline)
		       ?: weft_cursor_open(fixture->timeline, NULL, &fixture->cursor);
}

static struct weft_error *inject(struct fixture *fixture, const char *path)
{
	struct weft_builder *injected[] = { fixture->builder, NULL };

	return try_open(fixture, path, (struct weft_open_options){ .injected = injected });
}

static void add_plain(struct weft_builder *builder, const char *name, int64_t time)
{
	weft_builder_begin(builder, name, time);
	weft_builder_set_thread(builder, 7, 7, "worker");
	assert_fine(weft_builder_commit(builder));
}

static const struct weft_event *expect(struct fixture *fixture, const char *name, int64_t time)
{
	const struct weft_event *event = weft_cursor_next(fixture->cursor);

	assert_non_null(event);
	assert_string_equal(weft_class_name(weft_event_class(event)), name);
	assert_int_equal(weft_event_time(event), time);
	return event;
}

static void every_value_survives_writing(void **state)
{
	struct fixture *fixture = *state;
	struct weft_builder *builder = fixture->builder;

	weft_builder_begin(builder, "odd \"name\"", 2000);
	weft_builder_set_cpu(builder, 3);
	weft_builder_set_thread(builder, 10, 11, "server");
	weft_builder_add_text(builder, "first text", "one");
	weft_builder_add_signed(builder, "least", INT64_MIN);
	weft_builder_add_unsigned(builder, "most", UINT64_MAX);
	weft_builder_add_real(builder, "real", 0.1);
	weft_builder_add_text(builder, "struct", "two");
	assert_fine(weft_builder_commit(builder));
	add_plain(builder, "earlier", 1000);
	assert_fine(inject(fixture, NULL));
	assert_fine(weft_timeline_write(fixture->timeline, "out", NULL));
	assert_refused(weft_timeline_write(fixture->timeline, "out", NULL), "out");
	assert_fine(try_open(fixture, "out", (struct weft_open_options){ 0 }));

	expect(fixture, "earlier", 1000);
	const struct weft_event *event = expect(fixture, "odd \"name\"", 2000);
	char *payload = weft_event_payload_text(event);

	assert_string_equal(payload, "first text = \"one\", least = -9223372036854775808, "
				     "most = 18446744073709551615, real = 0.1, struct = \"two\"");
	free(payload);
	assert_int_equal(weft_event_cpu(event), 3);
	assert_int_equal(weft_event_pid(event), 10);
	assert_int_equal(weft_event_tid(event), 11);
	assert_string_equal(weft_event_comm(event), "server");
	assert_null(weft_cursor_next(fixture->cursor));
}

static void injected_events_are_on_the_timeline(void **state)
{
	struct fixture *fixture = *state;

	write_file("log.csv", "time,event\n1.0,a\n2.0,b\n");
	add_plain(fixture->builder, "long_after", 9000000000);
	add_plain(fixture->builder, "between", 1500000000);
	assert_fine(inject(fixture, "log.csv"));
	expect(fixture, "a", 1000000000);
	expect(fixture, "between", 1500000000);
	expect(fixture, "b", 2000000000);
	expect(fixture, "long_after", 9000000000);
	const struct weft_source *source = weft_timeline_source(fixture->timeline, 1);

	assert_int_equal(weft_source_input(source), 1);
	assert_int_equal(weft_source_machine(source), 0);
	assert_string_equal(weft_source_path(source), "built");

	weft_builder_begin(fixture->builder, "late", 0);
	assert_refused(weft_builder_commit(fixture->builder), "already");
	assert_refused(inject(fixture, "log.csv"), "already");
}

static void misuse_is_told_and_drops_only_that_event(void **state)
{
	struct fixture *fixture = *state;
	struct weft_builder *builder = fixture->builder;
	char name[16];

	assert_refused(weft_builder_commit(builder), "weft_builder_begin");
	weft_builder_begin(builder, "", 0);
	assert_refused(weft_builder_commit(builder), "needs a name");
	weft_builder_begin(builder, "bad\033", 0);
	weft_builder_add_signed(builder, "x", 1);
	weft_builder_add_real(builder, "x", 1);
	assert_refused(weft_builder_commit(builder), "\"bad\\e\" has the field \"x\" twice");
	weft_builder_begin(builder, "bad", 0);
	weft_builder_set_cpu(builder, 1 << 20);
	assert_refused(weft_builder_commit(builder), "CPU");
	weft_builder_begin(builder, "bad", 0);
	for (int i = 0; i <= 1000; i++) {
		snprintf(name, sizeof(name), "f%d", i);
		weft_builder_add_signed(builder, name, i);
	}
	assert_refused(weft_builder_commit(builder), "1000 fields");
	assert_refused(weft_builder_mark_loss(builder, 2, 1, 0), "ends before");
	weft_builder_begin(builder, "forgotten", 0);
	assert_refused(inject(fixture, NULL), "not committed");

	add_plain(builder, "good", 5);
	assert_fine(inject(fixture, NULL));
	expect(fixture, "good", 5);
	assert_null(weft_cursor_next(fixture->cursor));
}

static void loss_cancels_the_span_that_covers_it(void **state)
{
	struct fixture *fixture = *state;
	struct weft_result *result;
	int64_t value;

	add_plain(fixture->builder, "job_begin", 100);
	add_plain(fixture->builder, "job_end", 130);
	add_plain(fixture->builder, "job_begin", 200);
	assert_fine(weft_builder_mark_loss(fixture->builder, 210, 800, 12));
	add_plain(fixture->builder, "job_end", 900);
	assert_fine(inject(fixture, NULL));
	assert_fine(weft_analyze(fixture->timeline, "spans", NULL, &result));
	assert_true(weft_table_integer(weft_result_table(result, "rows"), 0, "total_ns", &value));
	assert_int_equal(value, 30);
	assert_true(weft_table_integer(weft_result_summary(result), 0, "lost", &value));
	assert_int_equal(value, 12);
	assert_false(weft_table_integer(weft_result_table(result, "rows"), 1, "count", &value));
	assert_null(weft_table_text(weft_result_table(result, "absent"), 0, "key"));
	weft_result_free(result);

	weft_cursor_seek(fixture->cursor, 500);
	expect(fixture, "weft:lost", 210);
}

static void a_selection_holds_across_seeks(void **state)
{
	struct fixture *fixture = *state;
	char filter[] = "name == odd";
	struct weft_selection selection = { sizeof(selection), &(struct weft_window){ 10, 15 },
					    .filter = filter };

	for (int time = 0; time < 30; time++)
		add_plain(fixture->builder, time % 2 ? "odd" : "even", time);
	assert_fine(inject(fixture, NULL));
	weft_cursor_close(fixture->cursor);
	assert_fine(weft_cursor_open(fixture->timeline, &selection, &fixture->cursor));
	memset(filter, 0, sizeof(filter));
	weft_cursor_seek(fixture->cursor, 14);
	assert_int_equal(weft_event_locator(expect(fixture, "odd", 15)), WEFT_NO_LOCATOR);
	assert_null(weft_cursor_next(fixture->cursor));
	weft_cursor_seek(fixture->cursor, INT64_MIN);
	expect(fixture, "odd", 11);
	weft_cursor_seek(fixture->cursor, 21);
	assert_null(weft_cursor_next(fixture->cursor));
	assert_null(weft_timeline_fetch(fixture->timeline, WEFT_NO_LOCATOR));
}

static bool always(void *context)
{
	return true;
}

static void one_writing_leaves_no_mark_on_the_next(void **state)
{
	struct fixture *fixture = *state;
	struct weft_selection selection = { sizeof(selection), .tids = "7" };
	struct weft_write_options options = { sizeof(options), &selection, .should_stop = always };

	add_plain(fixture->builder, "event", 1);
	weft_builder_begin(fixture->builder, "event", 2);
	weft_builder_set_thread(fixture->builder, 8, 8, "other");
	assert_fine(weft_builder_commit(fixture->builder));
	assert_fine(inject(fixture, NULL));
	assert_refused(weft_timeline_write(fixture->timeline, "thin", &options), "interrupted");
	options.should_stop = NULL;
	assert_fine(weft_timeline_write(fixture->timeline, "thin", &options));
	assert_fine(weft_timeline_write(fixture->timeline, "whole", NULL));
	assert_fine(try_open(fixture, "thin", (struct weft_open_options){ 0 }));
	assert_non_null(strstr(weft_timeline_message(fixture->timeline, 0, NULL), "filter"));
	assert_fine(try_open(fixture, "whole", (struct weft_open_options){ 0 }));
	assert_null(weft_timeline_message(fixture->timeline, 0, NULL));
}

static bool recognize_any(void *context, const void *head, size_t size)
{
	return true;
}

/* One event, named by the context, at the file's size. */
static struct weft_error *read_size(void *context, FILE *file, struct weft_builder *builder)
{
	if (fgetc(file) == '!')
		return weft_error_create("it begins with %c", '!');
	assert_int_equal(fseek(file, -1, SEEK_SET), -1);
	assert_int_equal(fseek(file, 0, SEEK_END), 0);
	add_plain(builder, context, ftell(file));
	return NULL;
}

static void a_format_belongs_to_one_timeline(void **state)
{
	struct fixture *fixture = *state;
	struct weft_format format = { sizeof(format), "sizes", recognize_any, read_size, "size" };
	struct weft_open_options options = { .formats = (const struct weft_format *[]){ &format,
											NULL } };

	write_file("log.csv", "time,event\n1.0,a\n");
	write_file("bad", "!");
	assert_fine(try_open(fixture, "log.csv", options));
	expect(fixture, "size", 17);
	assert_string_equal(weft_source_format(weft_timeline_source(fixture->timeline, 0)),
			    "sizes");
	assert_fine(try_open(fixture, "log.csv", (struct weft_open_options){ 0 }));
	expect(fixture, "a", 1000000000);
	assert_refused(try_open(fixture, "bad", options), "bad: it begins with !");
	format.read = NULL;
	assert_refused(try_open(fixture, "log.csv", options), "both its functions");
}

static void workers_leave_signals_to_the_program(void **state)
{
	struct fixture *fixture = *state;
	sigset_t wanted, before;

	write_file("log.csv", "time,event\n1.0,a\n");
	assert_fine(try_open(fixture, "log.csv", (struct weft_open_options){ .threads = 3 }));
	sigemptyset(&wanted);
	sigaddset(&wanted, SIGUSR1);
	sigprocmask(SIG_BLOCK, &wanted, &before);
	/* A worker that took it would end the process. */
	kill(getpid(), SIGUSR1);
	close_timeline(fixture);
	assert_int_equal(sigwaitinfo(&wanted, NULL), SIGUSR1);
	sigprocmask(SIG_SETMASK, &before, NULL);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(every_value_survives_writing),
		TEST(injected_events_are_on_the_timeline),
		TEST(misuse_is_told_and_drops_only_that_event),
		TEST(loss_cancels_the_span_that_covers_it),
		TEST(a_selection_holds_across_seeks),
		TEST(one_writing_leaves_no_mark_on_the_next),
		TEST(a_format_belongs_to_one_timeline),
		TEST(workers_leave_signals_to_the_program),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
