/* The public API, through libweft.so and its headers alone. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <weft/weft.h>

#include "unit.h"

enum {
	CPUS = 3,
	WINDOWS = 60,
	RECORDS_PER_WINDOW = 1000,
	RECORDS = WINDOWS * RECORDS_PER_WINDOW,
};

/* Of a Xen record that names a vCPU and has a time, and of the header of a window. */
#define WAKE 0xa0028004U
#define CPU_CHANGE 0x2001f003U

struct fixture {
	char paths[2][32];
	size_t count;
	struct weft_timeline *timeline;
};

struct seen {
	uint64_t locator;
	int64_t time, serial;
};

static int set_up(void **state)
{
	*state = calloc(1, sizeof(struct fixture));
	return !*state;
}

static int tear_down(void **state)
{
	struct fixture *fixture = *state;

	weft_timeline_close(fixture->timeline);
	while (fixture->count)
		unlink(fixture->paths[--fixture->count]);
	free(fixture);
	return 0;
}

static FILE *create_file(struct fixture *fixture)
{
	char *path = fixture->paths[fixture->count++];

	snprintf(path, sizeof(*fixture->paths), "weft-api-XXXXXX");
	FILE *file = fdopen(mkstemp(path), "w");

	assert_non_null(file);
	return file;
}

static void write_text(struct fixture *fixture, const char *text)
{
	FILE *file = create_file(fixture);

	fputs(text, file);
	fclose(file);
}

static struct weft_cursor *open_cursor(struct weft_timeline *timeline,
				       const struct weft_selection *selection)
{
	struct weft_cursor *cursor;

	assert_null(weft_cursor_open(timeline, selection, &cursor));
	return cursor;
}

static struct weft_error *try_open(struct fixture *fixture, const struct weft_open_options *options)
{
	const char *paths[] = { fixture->paths[0], fixture->count > 1 ? fixture->paths[1] : NULL,
				NULL };

	weft_timeline_close(fixture->timeline);
	return weft_timeline_open(paths, options, &fixture->timeline);
}

static void assert_error(struct weft_error *error, enum weft_code code, const char *words)
{
	assert_non_null(error);
	assert_int_equal(weft_error_code(error), code);
	assert_non_null(strstr(weft_error_message(error), words));
	weft_error_free(error);
}

static void assert_text(char *text, const char *expected)
{
	assert_string_equal(text, expected);
	free(text);
}

/*
 * Each record holds its serial number. Many share a time, a few step back, and the steps are so
 * long that a locator's bucket holds several times.
 */
static void open_xen(struct fixture *fixture, uint64_t longest_step)
{
	uint64_t seed = 7, times[CPUS] = { 1000, 1000, 1000 };
	FILE *file = create_file(fixture);

	for (uint32_t serial = 0; serial < RECORDS; serial++) {
		uint32_t cpu = serial / RECORDS_PER_WINDOW % CPUS;
		uint64_t time = times[cpu] +=
			random_value(&seed) % 3 * (random_value(&seed) % longest_step);

		if (serial % RECORDS_PER_WINDOW == 0)
			fwrite((uint32_t[]){ CPU_CHANGE, cpu, RECORDS_PER_WINDOW * 20 }, 4, 3,
			       file);
		time -= serial % 97 == 96 ? 900 : 0;
		fwrite((uint32_t[]){ WAKE, time, time >> 32, serial, cpu }, 4, 5, file);
	}
	fclose(file);
	struct weft_open_options options = { .size = sizeof(options),
					     .rates = (const char *[]){ "1G", NULL } };

	assert_null(try_open(fixture, &options));
}

static struct seen see(const struct weft_event *event)
{
	assert_non_null(event);
	struct seen seen = { weft_event_locator(event), weft_event_time(event) };

	assert_true(weft_event_integer(event, "vcpu.domain", &seen.serial));
	return seen;
}

static void assert_is(const struct weft_event *event, const struct seen *expected)
{
	struct seen seen = see(event);

	assert_memory_equal(&seen, expected, sizeof(seen));
}

static struct seen *see_all(struct weft_timeline *timeline)
{
	struct seen *all = calloc(RECORDS, sizeof(*all));
	struct weft_cursor *cursor = open_cursor(timeline, NULL);

	for (size_t i = 0; i < RECORDS; i++)
		all[i] = see(weft_cursor_next(cursor));
	assert_null(weft_cursor_next(cursor));
	assert_null(weft_cursor_next(cursor));
	weft_cursor_close(cursor);
	return all;
}

static void check_locators(struct fixture *fixture, uint64_t longest_step)
{
	open_xen(fixture, longest_step);
	struct weft_timeline *timeline = fixture->timeline;
	struct seen *all = see_all(timeline);
	struct weft_cursor *cursor = open_cursor(timeline, NULL);
	uint64_t seed = 1;

	for (size_t i = RECORDS; i--;)
		assert_is(weft_timeline_fetch(timeline, all[i].locator), &all[i]);
	for (size_t round = 0; round < 40; round++) {
		const struct seen *chosen = &all[(random_value(&seed), seed % RECORDS)];

		assert_is(weft_timeline_fetch(timeline, chosen->locator), chosen);
		weft_cursor_seek(cursor, chosen->time);
		for (size_t i = 0, left = 300; i < RECORDS && left; i++) {
			if (all[i].time < chosen->time)
				continue;
			assert_is(weft_cursor_next(cursor), &all[i]);
			left--;
		}
	}
	weft_cursor_seek(cursor, INT64_MAX);
	assert_null(weft_cursor_next(cursor));
	weft_cursor_seek(cursor, INT64_MIN);
	assert_is(weft_cursor_next(cursor), &all[0]);
	weft_cursor_close(cursor);
	free(all);
}

static void locators_of_dense_events(void **state)
{
	check_locators(*state, 200);
}

static void locators_of_a_long_span(void **state)
{
	check_locators(*state, 1 << 22);
}

static void locators_of_one_moment(void **state)
{
	check_locators(*state, 1);
}

static void false_locators_find_nothing(void **state)
{
	struct fixture *fixture = *state;

	open_xen(fixture, 200);
	struct seen *all = see_all(fixture->timeline);

	assert_null(weft_timeline_fetch(fixture->timeline, UINT64_MAX));
	assert_null(weft_timeline_fetch(fixture->timeline, UINT64_MAX >> 2));
	assert_null(weft_timeline_fetch(fixture->timeline, all[9].locator + RECORDS));
	assert_is(weft_timeline_fetch(fixture->timeline, all[9].locator), &all[9]);
	free(all);
}

static void warnings_grow_with_reading(void **state)
{
	struct fixture *fixture = *state;
	enum weft_level level;

	open_xen(fixture, 200);
	assert_null(weft_timeline_message(fixture->timeline, 0, &level));
	free(see_all(fixture->timeline));
	free(see_all(fixture->timeline));
	assert_non_null(strstr(weft_timeline_message(fixture->timeline, 0, &level), "steps back"));
	assert_int_equal(level, WEFT_LEVEL_WARNING);
	assert_null(weft_timeline_message(fixture->timeline, 1, NULL));
}

static void fields(void **state)
{
	struct fixture *fixture = *state;
	int64_t integer;
	double real;

	write_text(fixture, "time,event,depth,load,who\n1.5,sample,-3,0.25,a\tb\n");
	assert_null(try_open(fixture, NULL));
	struct weft_cursor *cursor = open_cursor(fixture->timeline, NULL);
	const struct weft_event *event = weft_cursor_next(cursor);
	const struct weft_class *class = weft_event_class(event);

	assert_string_equal(weft_class_name(class), "sample");
	assert_ptr_equal(weft_timeline_class(fixture->timeline, weft_class_index(class)), class);
	assert_string_equal(weft_class_field_name(class, 2), "who");
	assert_null(weft_class_field_name(class, 3));
	assert_int_equal(weft_class_field_type(class, "depth"), WEFT_VALUE_SIGNED);
	assert_int_equal(weft_class_field_type(class, "load"), WEFT_VALUE_REAL);
	assert_int_equal(weft_class_field_type(class, "who"), WEFT_VALUE_TEXT);
	assert_int_equal(weft_class_field_type(class, "absent"), WEFT_VALUE_NONE);
	assert_int_equal(weft_event_time(event), 1500000000);
	assert_int_equal(weft_event_cpu(event), WEFT_NO_ID);
	assert_true(weft_event_integer(event, "depth", &integer) && integer == -3);
	assert_true(weft_event_real(event, "load", &real) && real == 0.25);
	assert_true(weft_event_real(event, "depth", &real) && real == -3);
	assert_false(weft_event_integer(event, "load", &integer));
	assert_false(weft_event_real(event, "who", &real));
	assert_null(weft_event_text(event, "absent"));
	assert_text(weft_event_text(event, "who"), "a\tb");
	assert_text(weft_event_text(event, "depth"), "-3");
	assert_text(weft_event_payload_text(event), "depth = -3, load = 0.25, who = \"a\\tb\"");
	weft_cursor_close(cursor);
}

static void offsets_relate_sources(void **state)
{
	struct fixture *fixture = *state;
	char offset[64];
	struct weft_open_options options = { .size = sizeof(options),
					     .offsets = (const char *[]){ offset, NULL } };
	int64_t first, last;

	write_text(fixture, "time,event\n1.0,a\n2.0,a\n");
	write_text(fixture, "time,event\n500.0,b\n");
	assert_error(try_open(fixture, NULL), WEFT_ERROR_FAILED, "--offset");
	assert_null(fixture->timeline);
	snprintf(offset, sizeof(offset), "%s=-497s", fixture->paths[1]);
	assert_null(try_open(fixture, &options));
	assert_true(weft_timeline_bounds(fixture->timeline, &first, &last));
	assert_int_equal(first, 1000000000);
	assert_int_equal(last, 3000000000);
	assert_int_equal(weft_timeline_source_count(fixture->timeline), 2);
	assert_null(weft_timeline_source(fixture->timeline, 2));
	const struct weft_source *second = weft_timeline_source(fixture->timeline, 1);

	assert_int_equal(weft_source_input(second), 1);
	assert_string_equal(weft_source_path(second), fixture->paths[1]);
}

static void options_may_come_from_a_later_version(void **state)
{
	struct fixture *fixture = *state;
	struct {
		struct weft_open_options known;
		const char *later;
	} options = { { .size = sizeof(options) } };

	write_text(fixture, "time,event\n1.0,a\n");
	assert_null(try_open(fixture, &options.known));
	options.later = "set";
	assert_error(try_open(fixture, &options.known), WEFT_ERROR_USAGE, "does not have");
	options.known.size = 0;
	assert_error(try_open(fixture, &options.known), WEFT_ERROR_USAGE, "size");
}

static void errors_name_the_file(void **state)
{
	struct fixture *fixture = *state;

	write_text(fixture, "\1\2\3 not a trace");
	assert_false(weft_is_trace(fixture->paths[0]));
	assert_error(try_open(fixture, NULL), WEFT_ERROR_FAILED, fixture->paths[0]);
	assert_error(weft_timeline_open((const char *[]){ NULL }, NULL, &fixture->timeline),
		     WEFT_ERROR_USAGE, "name a trace");
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(locators_of_dense_events),	  TEST(locators_of_a_long_span),
		TEST(locators_of_one_moment),	  TEST(false_locators_find_nothing),
		TEST(warnings_grow_with_reading), TEST(fields),
		TEST(offsets_relate_sources),	  TEST(options_may_come_from_a_later_version),
		TEST(errors_name_the_file),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
