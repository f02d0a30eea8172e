/* Writing and reading back what no recording at hand has: faulty lengths, and a drifting clock. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "export/ctf/writer.h"
#include "export/staging.h"
#include "formats/format.h"

struct payload {
	uint8_t count, items[3];
};

static const struct field item = { INTEGER_FIELD(NULL, FIELD_UNSIGNED, 0, 1) };
static const struct field members[] = {
	{ INTEGER_FIELD("count", FIELD_UNSIGNED, 0, 1) },
	{ .name = "items",
	  .kind = FIELD_ARRAY,
	  .place = PLACE_TAIL,
	  .offset = 1,
	  .members = &item,
	  .member_count = 1,
	  .depends_on = "count" },
};
static const struct field payload_field = {
	.kind = FIELD_STRUCT, .place = PLACE_TAIL, .members = members, .member_count = 2
};

struct fixture {
	struct staging staging;
	struct file_pool files;
	struct pool *pool;
	struct timeline *timeline;
	const struct event_class *class;
	struct batch *batch;
	source_list read;
};

static bool read_nothing(struct cursor *cursor, struct batch *batch)
{
	return false;
}

static void close_cursor(struct cursor *cursor)
{
	free(cursor);
}

static struct cursor *open_empty(const struct source *source, const struct cursor_request *request)
{
	struct cursor *cursor = xmalloc(sizeof(*cursor));

	*cursor = (struct cursor){ read_nothing, close_cursor, TIME_MIN };
	return cursor;
}

static int set_up(void **state)
{
	struct fixture *it = *state = xcalloc(1, sizeof(*it));
	struct source *source = source_create(sizeof(*source), "test", "made-up");
	struct event_class *class = source_add_class(source, "list", ROLE_EVENT, 7);
	source_list sources = { 0 };

	class->scopes[SCOPE_PAYLOAD] = &payload_field;
	source->open_cursor = open_empty;
	source->stream_count = 1;
	source->clock.kind = CLOCK_KIND_MONOTONIC;
	source_add_thread(source, 1000, 12, 10, "worker", 6);
	vector_push(&sources, source);
	file_pool_init(&it->files);
	it->pool = pool_create(1);
	it->timeline = timeline_create(&sources, it->pool);
	it->class = class;
	it->batch = batch_create(4096);
	assert_null(staging_check(&it->staging, "test_merged", false, &(string_list){ 0 }));
	assert_null(staging_begin(&it->staging));
	return 0;
}

static int tear_down(void **state)
{
	AUTO_FREE struct fixture *it = *state;

	vector_for_each(source, &it->read)
		source_destroy(*source);
	vector_free(&it->read);
	batch_destroy(it->batch);
	timeline_destroy(it->timeline);
	pool_destroy(it->pool);
	staging_end(&it->staging);
	return 0;
}

/* Writes the batch's events, and opens what was written. */
static const struct source *write_and_open(struct fixture *it)
{
	struct ctf_writer *writer = ctf_writer_create(it->timeline, it->staging.path, false);
	AUTO_FREE bool *kept = xcalloc(it->timeline->slots.count, sizeof(*kept));

	for (uint32_t i = 0; i < it->batch->count; i++)
		assert_null(ctf_writer_add(writer, &(struct event *){ &it->batch->events[i] }, 1));
	assert_null(ctf_writer_finish(writer, kept));
	ctf_writer_destroy(writer);
	assert_null(formats_open(it->staging.path, &(struct open_options){ &it->files, it->pool },
				 &it->read));
	return it->read.items[0];
}

static void a_wrong_length_spoils_nothing(void **state)
{
	static const struct payload payloads[] = { { 3, { 1, 2, 3 } },
						   { 200, { 4, 5, 6 } },
						   { 3, { 7, 8, 9 } } };
	struct fixture *it = *state;

	for (int i = 0; i < 3; i++)
		batch_add(it->batch, it->class, i, 0, &payloads[i], sizeof(*payloads));
	const struct source *source = write_and_open(it);
	AUTO_FREE bool *wanted = xmalloc(source->classes.count);

	memset(wanted, true, source->classes.count);
	struct cursor *cursor =
		source->open_cursor(source, &(struct cursor_request){ 0, TIME_MIN, wanted });

	batch_reset(it->batch);
	cursor->read(cursor, it->batch);
	cursor->close(cursor);
	assert_int_equal(it->batch->count, 3);
	for (int i = 0; i < 3; i++) {
		const struct event *event = &it->batch->events[i];
		const struct field *payload = event->class->scopes[SCOPE_PAYLOAD];
		struct view parent = event_scope(event, SCOPE_PAYLOAD);
		struct view items = field_view(&payload->members[1], parent);

		assert_int_equal(event->class->original_id, 7);
		assert_int_equal(payload->member_count, 2);
		assert_int_equal(field_integer(payload->members, parent), payloads[i].count);
		assert_int_equal(items.size, 3);
		assert_memory_equal(items.data, payloads[i].items, 3);
	}
}

static void a_shifted_clock_keeps_its_kind(void **state)
{
	struct fixture *it = *state;

	clock_map_add(&it->timeline->traces.items[0].map, 0, -500, 1, 1);
	const struct source *source = write_and_open(it);

	assert_int_equal(source->clock.kind, CLOCK_KIND_MONOTONIC);
	assert_int_equal(source->clock.origin, -500);
	assert_int_equal(source_thread(source, 12, TIME_MAX)->since, 500);
}

static void a_stretched_clock_does_not(void **state)
{
	struct fixture *it = *state;

	clock_map_add(&it->timeline->traces.items[0].map, 0, 0, 1001, 1000);
	const struct source *source = write_and_open(it);

	assert_int_equal(source->clock.kind, CLOCK_KIND_UNKNOWN);
	assert_int_equal(source_thread(source, 12, TIME_MAX)->since, 1001);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(a_wrong_length_spoils_nothing, set_up, tear_down),
		cmocka_unit_test_setup_teardown(a_shifted_clock_keeps_its_kind, set_up, tear_down),
		cmocka_unit_test_setup_teardown(a_stretched_clock_does_not, set_up, tear_down),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
