#include "open/locator.h"

struct locator_scheme locator_scheme(struct time_range range, uint64_t stream_count)
{
	struct locator_scheme scheme = { range_is_empty(range) ? (struct time_range){ 0, 0 }
							       : range };
	uint64_t length = (uint64_t)scheme.range.end - scheme.range.begin;

	scheme.stream_shift = max(__builtin_clzll(stream_count | 1), RANK_BITS + 1);
	while (length >> scheme.bucket_shift >> (scheme.stream_shift - RANK_BITS))
		scheme.bucket_shift++;
	scheme.last_bucket = length >> scheme.bucket_shift;
	return scheme;
}

static uint64_t bucket_at(const struct locator_scheme *scheme, int64_t time)
{
	time = min(max(time, scheme->range.begin), scheme->range.end);
	return ((uint64_t)time - scheme->range.begin) >> scheme->bucket_shift;
}

static int64_t bucket_begin(const struct locator_scheme *scheme, uint64_t bucket)
{
	return bucket ? (int64_t)(scheme->range.begin + (bucket << scheme->bucket_shift))
		      : TIME_MIN;
}

uint64_t locator_at(const struct locator_scheme *scheme, uint64_t stream, int64_t time)
{
	return stream << scheme->stream_shift | bucket_at(scheme, time) << RANK_BITS;
}

int64_t locator_begin(const struct locator_scheme *scheme, uint64_t locator)
{
	uint64_t bucket = (locator & ((1ULL << scheme->stream_shift) - 1)) >> RANK_BITS;

	return bucket_begin(scheme, min(bucket, scheme->last_bucket));
}

void numbering_enter(struct numbering *numbering, const struct locator_scheme *scheme,
		     uint64_t stream, int64_t time)
{
	uint64_t bucket = bucket_at(scheme, time);

	numbering->next = locator_at(scheme, stream, time);
	numbering->bucket_end =
		bucket < scheme->last_bucket ? bucket_begin(scheme, bucket + 1) - 1 : TIME_MAX;
}
