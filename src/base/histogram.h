/*
 * The distribution of numbers that are not negative. A zeroed histogram is empty.
 *
 * Few values are kept as they are. More go in buckets that are 1/64 of a power of two wide, so a
 * percentile is within 0.8%. Merging two gives exactly what adding all their values would have.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/units.h"

#define HISTOGRAM_EXACT_VALUES 64

struct histogram {
	uint64_t count;
	int64_t total, min, max;
	uint32_t first_bucket, bucket_count; /* No buckets while the values are kept. */
	uint64_t *slots;		     /* The values, or the buckets' counts. */
};

static inline uint32_t histogram_bucket(uint64_t value)
{
	unsigned shift = 57 - __builtin_clzll(value | 64);

	return (shift << 6) + (uint32_t)(value >> shift);
}

void histogram_add_slowly(struct histogram *histogram, int64_t value);

static inline void histogram_add(struct histogram *histogram, int64_t value)
{
	uint32_t index = histogram_bucket(value) - histogram->first_bucket;

	if (index >= histogram->bucket_count) {
		histogram_add_slowly(histogram, value);
		return;
	}
	histogram->slots[index]++;
	histogram->count++;
	histogram->total = add_saturating(histogram->total, value);
	histogram->min = value < histogram->min ? value : histogram->min;
	histogram->max = value > histogram->max ? value : histogram->max;
}

void histogram_merge(struct histogram *into, const struct histogram *from);
/* Gives an empty histogram that is being read back its range, and buckets to fill. */
void histogram_make_buckets(struct histogram *histogram, int64_t low, int64_t high);
void histogram_free(struct histogram *histogram);

/* These need a value. The percentile is by nearest rank. */
int64_t histogram_percentile(const struct histogram *histogram, unsigned percent);
int64_t histogram_at_rank(const struct histogram *histogram, uint64_t rank); /* From 1. */
int64_t histogram_mean(const struct histogram *histogram);
/* @counts[0] is of zeros, and @counts[N] of values from 2^(N-1) to below 2^N. */
void histogram_powers_of_two(const struct histogram *histogram, uint64_t counts[static 64]);
