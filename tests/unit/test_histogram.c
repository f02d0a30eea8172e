#include "base/histogram.h"
#include "base/vector.h"
#include "unit.h"

static int by_value(const void *a, const void *b)
{
	return three_way(*(const int64_t *)a, *(const int64_t *)b);
}

static void check_percentiles(size_t count, uint64_t seed)
{
	AUTO_FREE int64_t *values = xcalloc(count, sizeof(*values));
	struct histogram whole = { 0 }, parts[3] = { 0 };

	for (size_t i = 0; i < count; i++) {
		values[i] = (int64_t)(random_value(&seed) >> 1);
		histogram_add(&whole, values[i]);
		histogram_add(&parts[i % 7 ? i < count / 2 : 2], values[i]);
	}
	histogram_merge(&parts[2], &parts[0]);
	histogram_merge(&parts[2], &parts[1]);
	qsort(values, count, sizeof(*values), by_value);
	for (unsigned percent = 1; percent <= 100; percent++) {
		int64_t exact = values[(count * percent + 99) / 100 - 1];
		int64_t got = histogram_percentile(&whole, percent);

		assert_true(llabs(got - exact) <=
			    (count > HISTOGRAM_EXACT_VALUES ? exact / 100 : 0));
		assert_int_equal(histogram_percentile(&parts[2], percent), got);
	}
	assert_int_equal(parts[2].min, values[0]);
	assert_int_equal(parts[2].total, whole.total);
	histogram_free(&whole);
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		histogram_free(&parts[i]);
}

static void percentiles_are_close_and_merging_changes_none(void **state)
{
	for (size_t count = 1; count < 20000; count += 1 + count / 8)
		check_percentiles(count, 0x9e3779b97f4a7c15 * count);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(percentiles_are_close_and_merging_changes_none),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
