/* Seeded random filters, against the same conditions worked out directly. */
#include "text_trace.h"

enum {
	EVENTS = 64,
	FILTERS = 300,
	MAX_DEPTH = 4,
};

/* Event number n is at n ms. A set of events is a mask with a bit for each. */
static int cpu_of(int n)
{
	return n % 3;
}

static int tid_of(int n)
{
	return 10 + n % 5;
}

static int size_of(int n)
{
	return n * 7 % 11;
}

static bool is_read(int n)
{
	return n % 4;
}

static bool relation_holds(size_t relation, int left, int right)
{
	const bool results[] = { (left == right), (left != right), (left < right),
				 (left >= right) };

	return results[relation];
}

static uint64_t add_comparison(struct buffer *text, uint64_t *seed)
{
	static const char *const keys[] = { "cpu", "tid", "size" };
	static const char *const relations[] = { "==", "!=", "<", ">=" };
	static int (*const values[])(int) = { cpu_of, tid_of, size_of };
	size_t key = random_value(seed) % 4, relation = *seed / 4 % 4;
	uint64_t events = 0;

	if (key == ARRAY_SIZE(keys)) {
		buffer_add_text(text, "name ~ \"*read\"");
		for (int n = 0; n < EVENTS; n++)
			events |= (uint64_t)is_read(n) << n;
		return events;
	}
	int value = values[key]((int)(*seed / 16 % EVENTS));

	buffer_printf(text, "%s %s %d", keys[key], relations[relation], value);
	for (int n = 0; n < EVENTS; n++)
		events |= (uint64_t)relation_holds(relation, values[key](n), value) << n;
	return events;
}

/* Returns the events that the expression accepts. */
static uint64_t add_expression(struct buffer *text, uint64_t *seed, int depth)
{
	random_value(seed);
	uint64_t choice = *seed % 5;

	if (!depth || !choice)
		return add_comparison(text, seed);
	buffer_add_text(text, choice == 1 ? "!(" : "(");
	uint64_t events = add_expression(text, seed, depth - 1);

	if (choice == 1) {
		events = ~events;
	} else {
		buffer_add_text(text, choice == 2 ? " && " : " || ");
		uint64_t others = add_expression(text, seed, depth - 1);

		events = choice == 2 ? events & others : events | others;
	}
	buffer_add_char(text, ')');
	return events;
}

static struct error *select_with(struct text_trace *trace, const char *expression)
{
	struct filter_options options = { .expressions = { &expression, 1 } };

	query_free(&trace->query);
	query_init(&trace->query, &trace->inputs, (string_list){ 0 });
	return query_select(&trace->query, &(struct window_options){ 0 }, &options);
}

static uint64_t read_accepted(struct query *query)
{
	AUTO_FREE struct slice *slice = xmalloc(sizeof(*slice));
	struct run *run = run_open(query, &(struct run_request){ .gives_events = true });
	uint64_t events = 0;

	for (; run_next(run, slice); run_release(run, slice))
		for (size_t i = 0; i < slice->count; i++)
			events |= 1ULL << slice->events[i]->time / NS_PER_MS;
	run_close(run);
	return events;
}

static void open_events(struct text_trace *trace)
{
	for (int n = 0; n < EVENTS; n++)
		add_line(trace, n, cpu_of(n), tid_of(n), "disk_%s: size=%d",
			 is_read(n) ? "read" : "write", size_of(n));
	open_trace(trace);
}

static void random_filters_accept_the_right_events(void **state)
{
	struct text_trace trace = { 0 };
	uint64_t seed = 88172645463325252;

	open_events(&trace);
	for (int i = 0; i < FILTERS; i++) {
		AUTO_BUFFER text = { 0 };
		uint64_t expected = add_expression(&text, &seed, MAX_DEPTH);

		assert_null(select_with(&trace, buffer_text(&text)));
		if (read_accepted(&trace.query) != expected)
			fail_msg("%s", buffer_text(&text));
	}
	close_trace(&trace);
}

static void a_field_that_no_event_has_gets_a_suggestion(void **state)
{
	struct text_trace trace = { 0 };

	open_events(&trace);
	struct error *error = select_with(&trace, "sise == 3");

	assert_non_null(error);
	assert_non_null(strstr(error->message, "\"size\""));
	error_free(error);
	close_trace(&trace);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(random_filters_accept_the_right_events),
		cmocka_unit_test(a_field_that_no_event_has_gets_a_suggestion),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
