#include "base/histogram.h"

#include "base/vector.h"

static unsigned bucket_shift(uint32_t bucket)
{
	return bucket < 64 ? 0 : bucket / 64 - 1;
}

static uint64_t bucket_low(uint32_t bucket)
{
	return (uint64_t)(bucket - (bucket_shift(bucket) << 6)) << bucket_shift(bucket);
}

/* Makes buckets for all from the least value to the greatest, in whole powers of two. */
static void widen(struct histogram *histogram, uint64_t kept_values)
{
	uint32_t first = histogram_bucket(histogram->min) & ~63U;
	uint32_t count = (histogram_bucket(histogram->max) | 63) + 1 - first;

	if (count == histogram->bucket_count)
		return;
	uint64_t *buckets = xcalloc(count, sizeof(*buckets));

	if (histogram->bucket_count)
		memcpy(buckets + histogram->first_bucket - first, histogram->slots,
		       histogram->bucket_count * sizeof(*buckets));
	else
		for (uint64_t i = 0; i < kept_values; i++)
			buckets[histogram_bucket(histogram->slots[i]) - first]++;
	free(histogram->slots);
	histogram->slots = buckets;
	histogram->first_bucket = first;
	histogram->bucket_count = count;
}

static void add_totals(struct histogram *into, uint64_t count, int64_t total, int64_t low,
		       int64_t high)
{
	into->min = into->count ? min(into->min, low) : low;
	into->max = max(into->max, high);
	into->total = add_saturating(into->total, total);
	into->count += count;
}

void histogram_add_slowly(struct histogram *histogram, int64_t value)
{
	uint64_t before = histogram->count;

	add_totals(histogram, 1, value, value, value);
	if (before >= HISTOGRAM_EXACT_VALUES) {
		widen(histogram, before);
		histogram->slots[histogram_bucket(value) - histogram->first_bucket]++;
		return;
	}
	if (!(before & (before - 1)))
		histogram->slots =
			xreallocarray(histogram->slots, 2 * before ?: 1, sizeof(uint64_t));
	histogram->slots[before] = value;
}

void histogram_merge(struct histogram *into, const struct histogram *from)
{
	uint64_t before = into->count;

	if (!from->bucket_count) {
		for (uint64_t i = 0; i < from->count; i++)
			histogram_add(into, (int64_t)from->slots[i]);
		return;
	}
	add_totals(into, from->count, from->total, from->min, from->max);
	widen(into, before);
	for (uint32_t i = 0; i < from->bucket_count; i++)
		into->slots[from->first_bucket - into->first_bucket + i] += from->slots[i];
}

void histogram_make_buckets(struct histogram *histogram, int64_t low, int64_t high)
{
	*histogram = (struct histogram){ .min = low, .max = high };
	widen(histogram, 0);
}

void histogram_free(struct histogram *histogram)
{
	free(histogram->slots);
	*histogram = (struct histogram){ 0 };
}

static int by_value(const void *a, const void *b)
{
	return three_way(*(const uint64_t *)a, *(const uint64_t *)b);
}

int64_t histogram_percentile(const struct histogram *histogram, unsigned percent)
{
	return histogram_at_rank(histogram,
				 ((unsigned __int128)histogram->count * percent + 99) / 100 ?: 1);
}

int64_t histogram_at_rank(const struct histogram *histogram, uint64_t rank)
{
	uint32_t index = 0;

	if (rank == histogram->count)
		return histogram->max;
	if (!histogram->bucket_count) {
		uint64_t sorted[HISTOGRAM_EXACT_VALUES];

		memcpy(sorted, histogram->slots, histogram->count * sizeof(*sorted));
		qsort(sorted, histogram->count, sizeof(*sorted), by_value);
		return (int64_t)sorted[rank - 1];
	}
	while (rank > histogram->slots[index])
		rank -= histogram->slots[index++];
	uint32_t bucket = histogram->first_bucket + index;
	int64_t middle = (int64_t)(bucket_low(bucket) + (1ULL << bucket_shift(bucket)) / 2);

	return max(histogram->min, min(middle, histogram->max));
}

int64_t histogram_mean(const struct histogram *histogram)
{
	return (int64_t)(((uint64_t)histogram->total + histogram->count / 2) / histogram->count);
}

static unsigned bit_length(uint64_t value)
{
	return value ? 64 - __builtin_clzll(value) : 0;
}

void histogram_powers_of_two(const struct histogram *histogram, uint64_t counts[static 64])
{
	memset(counts, 0, 64 * sizeof(*counts));
	for (uint64_t i = 0; !histogram->bucket_count && i < histogram->count; i++)
		counts[bit_length(histogram->slots[i])]++;
	for (uint32_t i = 0; i < histogram->bucket_count; i++)
		counts[bit_length(bucket_low(histogram->first_bucket + i))] += histogram->slots[i];
}
