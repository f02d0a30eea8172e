/* The interval tree and its block file, each checked against a plain array. */
#include <sys/mman.h>
#include <unistd.h>

#include "index/interval_tree.h"
#include "unit.h"

#define NO_LIMIT (1ULL << 40)
#define WHOLE_RANGE ((struct time_range){ -FARTHEST_TIME, FARTHEST_TIME })

typedef VECTOR(struct summary) summary_list;

struct fixture {
	uint64_t seed;
	bool of_states;
	struct block_file file;
	struct interval_tree tree;
	VECTOR(struct interval) intervals; /* What the tree should hold. */
};

static struct block_file open_file(uint64_t limit, bool is_ring)
{
	struct block_file file = { memfd_create("blocks", 0), limit, is_ring };

	assert_true(file.descriptor >= 0);
	return file;
}

static void close_file(struct block_file *file)
{
	buffer_free(&file->pending);
	close(file->descriptor);
}

static void flip_bit(const struct block_file *file, uint64_t offset)
{
	char byte;

	assert_int_equal(pread(file->descriptor, &byte, 1, offset), 1);
	byte ^= 4;
	assert_int_equal(pwrite(file->descriptor, &byte, 1, offset), 1);
}

static void free_fixture(struct fixture *fixture)
{
	interval_tree_free(&fixture->tree);
	close_file(&fixture->file);
	vector_free(&fixture->intervals);
}

#define AUTO_FIXTURE CLEANUP(free_fixture) struct fixture

/* Times start below zero. Some intervals are empty, and some overlap or precede the last one. */
static void grow_to(struct fixture *fixture, size_t count)
{
	uint64_t *seed = &fixture->seed;

	while (fixture->intervals.count < count) {
		bool is_first = !fixture->intervals.count;
		int64_t last = is_first ? -1000000 : vector_last(&fixture->intervals)->end;
		struct interval it = { last + (int64_t)(random_value(seed) % 2000) - 5 };

		it.end = it.begin + (int64_t)(random_value(seed) % 5000);
		it.style = random_value(seed) % (STYLE_SPAN + 1);
		it.name = fixture->intervals.count;
		it.other = random_value(seed);
		interval_tree_add(&fixture->tree, &fixture->file, it, fixture->of_states);
		it.begin = is_first ? it.begin : max(it.begin, last);
		if (it.begin <= it.end)
			vector_push(&fixture->intervals, it);
		if (fixture->intervals.count)
			assert_int_equal(interval_tree_end(&fixture->tree),
					 vector_last(&fixture->intervals)->end);
	}
}

struct collector {
	struct interval_tree_reader reader;
	summary_list summaries;
};

static void collect(struct interval_tree_reader *reader, const struct summary *summary)
{
	vector_push(&container_of(reader, struct collector, reader)->summaries, *summary);
}

static summary_list read_tree(struct fixture *fixture, struct time_range range, int64_t pixel_ns)
{
	struct collector collector = { { range, pixel_ns, fixture->of_states, collect } };

	interval_tree_read(&fixture->tree, &fixture->file, &collector.reader);
	return collector.summaries;
}

static void assert_same(const struct interval *a, const struct interval *b)
{
	assert_int_equal(a->begin, b->begin);
	assert_int_equal(a->end, b->end);
	assert_int_equal(a->style, b->style);
	assert_int_equal(a->name, b->name);
	assert_int_equal(a->other, b->other);
}

static int64_t visibility(const struct interval *it)
{
	bool is_sleep = it->style == STYLE_UNKNOWN || it->style == STYLE_BLOCKED ||
			it->style == STYLE_IDLE || it->style == STYLE_HALT;

	return (it->end - it->begin) / (is_sleep ? 16 : 1);
}

/* @summary must sum up exactly the intervals from @first on. */
static void check_summary(const struct fixture *fixture, const struct summary *summary,
			  const struct interval *first)
{
	const struct interval *longest = first, *end = first + summary->count;
	uint64_t busy_ns = 0;

	assert_true(first < end && end <= vector_last(&fixture->intervals) + 1);
	for (const struct interval *it = first; it < end; it++) {
		if (!fixture->of_states || it->style == STYLE_RUNNING)
			busy_ns += it->end - it->begin;
		if (visibility(it) > visibility(longest))
			longest = it;
	}
	assert_int_equal(summary->begin, first->begin);
	assert_int_equal(summary->end, end[-1].end);
	assert_int_equal(summary->busy_ns, busy_ns);
	assert_same(&summary->longest, longest);
}

/* Reads everything, which must account for each interval once. Returns the count of summaries. */
static size_t check_whole(struct fixture *fixture, int64_t pixel_ns, bool has_all_blocks)
{
	AUTO_FREE summary_list summaries = read_tree(fixture, WHOLE_RANGE, pixel_ns);
	size_t next = 0;

	vector_for_each(summary, &summaries) {
		check_summary(fixture, summary, &fixture->intervals.items[next]);
		for (size_t i = 0; has_all_blocks && summary->count > 1 && i < summary->count;
		     i++) {
			const struct interval *it = &fixture->intervals.items[next + i];

			assert_true(it->end - it->begin < pixel_ns);
		}
		next += summary->count;
	}
	assert_int_equal(next, fixture->intervals.count);
	return summaries.count;
}

/* At pixels of a nanosecond only empty intervals are summed up, so the rest come one by one. */
static void check_range(struct fixture *fixture, struct time_range range)
{
	AUTO_FREE summary_list summaries = read_tree(fixture, range, 1);
	size_t next = 0, used = 0;

	vector_for_each(it, &fixture->intervals) {
		if (it->end < range.begin || it->begin > range.end)
			continue;
		assert_true(next < summaries.count);
		if (!used)
			check_summary(fixture, &summaries.items[next], it);
		if (++used == summaries.items[next].count) {
			used = 0;
			next++;
		}
	}
	assert_int_equal(next, summaries.count);
}

static void check_reads(struct fixture *fixture)
{
	for (int64_t pixel_ns = 1; pixel_ns < 1LL << 32; pixel_ns *= 31)
		check_whole(fixture, pixel_ns, true);
	for (int i = 0; i < 10 && fixture->intervals.count; i++) {
		size_t place = random_value(&fixture->seed) % fixture->intervals.count;
		int64_t begin = fixture->intervals.items[place].end + i % 3 - 1;
		int64_t length = (int64_t)(random_value(&fixture->seed) % 1000000);

		check_range(fixture, (struct time_range){ begin, begin + length });
	}
}

/* A level fills at 16 intervals, and then at each eightfold of that. */
static void reads_match_the_array_while_growing_and_once_sealed(void **state)
{
	const size_t counts[] = { 0, 1, 15, 16, 17, 127, 128, 129, 1023, 1024, 1025, 8192, 70001 };

	for (size_t i = 0; i < 2 * ARRAY_SIZE(counts); i++) {
		AUTO_FIXTURE fixture = { 0x9e3779b97f4a7c15 * (i + 1), i % 2,
					 open_file(NO_LIMIT, false) };

		grow_to(&fixture, counts[i / 2] / 3);
		check_reads(&fixture);
		grow_to(&fixture, counts[i / 2]);
		check_reads(&fixture);
		interval_tree_seal(&fixture.tree, &fixture.file);
		check_reads(&fixture);
		block_file_flush(&fixture.file);
		check_reads(&fixture);
		assert_false(fixture.file.is_damaged || fixture.file.has_refused);
	}
}

static void a_wide_view_takes_few_summaries(void **state)
{
	AUTO_FIXTURE fixture = { 1, true, open_file(NO_LIMIT, false) };

	grow_to(&fixture, 50000);
	int64_t length = vector_last(&fixture.intervals)->end - fixture.intervals.items->begin;

	assert_in_range(check_whole(&fixture, length / 100, true), 50, 102);
}

static void a_sealed_tree_takes_no_more(void **state)
{
	AUTO_FIXTURE fixture = { 2, false, open_file(NO_LIMIT, false) };

	grow_to(&fixture, 200);
	interval_tree_seal(&fixture.tree, &fixture.file);
	interval_tree_add(&fixture.tree, &fixture.file, (struct interval){ 1 << 30, 1 << 30 },
			  false);
	check_whole(&fixture, 1, true);
}

static void missing_blocks_cost_detail_but_no_totals(void **state)
{
	AUTO_FIXTURE full = { 3, true, open_file(100000, false) };
	AUTO_FIXTURE ring = { 3, true, open_file(100000, true) };
	AUTO_FIXTURE damaged = { 3, true, open_file(NO_LIMIT, false) };
	struct fixture *fixtures[] = { &full, &ring, &damaged };

	for (size_t i = 0; i < ARRAY_SIZE(fixtures); i++) {
		grow_to(fixtures[i], 20000);
		interval_tree_seal(&fixtures[i]->tree, &fixtures[i]->file);
		block_file_flush(&fixtures[i]->file);
	}
	size_t intact = check_whole(&damaged, 1, true);

	flip_bit(&damaged.file, 10);
	for (size_t i = 0; i < ARRAY_SIZE(fixtures); i++) {
		assert_true(check_whole(fixtures[i], 1, false) < intact);
		assert_int_equal(fixtures[i]->file.is_damaged, fixtures[i] == &damaged);
		assert_int_equal(fixtures[i]->file.has_refused, fixtures[i] == &full);
	}
}

enum {
	BLOCK_COUNT = 600,
	MAX_BLOCK_SIZE = 3000,
	CHECKSUM_SIZE = 8,
};

/* Each block is read back after every few that are added, from memory or from the file. */
static void check_blocks(uint64_t limit, bool is_ring, uint64_t seed)
{
	static char contents[BLOCK_COUNT][MAX_BLOCK_SIZE];
	struct file_block blocks[BLOCK_COUNT];
	CLEANUP(close_file) struct block_file file = open_file(limit, is_ring);
	AUTO_BUFFER out = { 0 };
	uint64_t total = 0;

	for (size_t count = 0; count < BLOCK_COUNT; count++) {
		size_t size = 1 + random_value(&seed) % MAX_BLOCK_SIZE;
		bool is_dispensable = count % 2;
		uint64_t room = is_dispensable ? limit / 4 * 3 : limit;
		bool fits = is_ring || total + size + CHECKSUM_SIZE <= room;

		for (size_t i = 0; i < size; i++)
			contents[count][i] = (char)random_value(&seed);
		blocks[count] = block_file_add(&file, contents[count], size, is_dispensable);
		assert_int_equal(blocks[count].size, fits ? size : 0);
		total += fits ? size + CHECKSUM_SIZE : 0;
		assert_int_equal(block_file_size(&file), total);
		if (count == BLOCK_COUNT / 7)
			block_file_flush(&file);
		for (size_t i = 0; count % 37 == 0 && i <= count; i++) {
			bool is_kept = blocks[i].size && total - blocks[i].offset <= limit;

			assert_int_equal(block_file_read(&file, blocks[i], &out), is_kept);
			assert_int_equal(out.size, is_kept ? blocks[i].size : 0);
			if (is_kept)
				assert_memory_equal(out.data, contents[i], out.size);
		}
	}
	block_file_flush(&file);
	assert_int_equal(lseek(file.descriptor, 0, SEEK_END), min(total, limit));
	assert_false(file.is_damaged);
}

static void blocks_come_back_unless_refused_or_overwritten(void **state)
{
	for (int is_ring = 0; is_ring < 2; is_ring++) {
		check_blocks(NO_LIMIT, is_ring, 4);
		check_blocks(400003, is_ring, 5);
		check_blocks(50001, is_ring, 6);
	}
}

static void a_changed_or_misplaced_block_is_damage(void **state)
{
	CLEANUP(close_file) struct block_file file = open_file(NO_LIMIT, false);
	struct file_block first = block_file_add(&file, "first", 5, false);
	struct file_block second = block_file_add(&file, "other", 5, false);
	char copy[5 + CHECKSUM_SIZE];
	AUTO_BUFFER out = { 0 };

	block_file_flush(&file);
	for (uint64_t offset = 0; offset < second.offset; offset++) {
		flip_bit(&file, offset);
		assert_false(block_file_read(&file, first, &out));
		flip_bit(&file, offset);
		assert_true(block_file_read(&file, first, &out));
	}
	assert_true(file.is_damaged);
	assert_int_equal(pread(file.descriptor, copy, sizeof(copy), 0), sizeof(copy));
	assert_int_equal(pwrite(file.descriptor, copy, sizeof(copy), second.offset), sizeof(copy));
	assert_false(block_file_read(&file, second, &out));
	assert_false(block_file_read(&file, (struct file_block){ 1000, 5 }, &out));
}

static void a_failed_write_keeps_what_was_added_and_refuses_more(void **state)
{
	CLEANUP(close_file) struct block_file file = { -1, NO_LIMIT };
	struct file_block block = block_file_add(&file, "kept", 4, false);
	AUTO_BUFFER out = { 0 };

	block_file_flush(&file);
	assert_int_not_equal(file.write_errno, 0);
	assert_true(block_file_read(&file, block, &out));
	assert_int_equal(block_file_add(&file, "more", 4, false).size, 0);
	assert_true(file.has_refused);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(reads_match_the_array_while_growing_and_once_sealed),
		cmocka_unit_test(a_wide_view_takes_few_summaries),
		cmocka_unit_test(a_sealed_tree_takes_no_more),
		cmocka_unit_test(missing_blocks_cost_detail_but_no_totals),
		cmocka_unit_test(blocks_come_back_unless_refused_or_overwritten),
		cmocka_unit_test(a_changed_or_misplaced_block_is_damage),
		cmocka_unit_test(a_failed_write_keeps_what_was_added_and_refuses_more),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
