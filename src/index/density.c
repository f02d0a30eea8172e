#include "index/density.h"

enum {
	MAX_HOLES = 16384
};

void density_widen(struct density *density)
{
	for (size_t i = 0; i < DENSITY_BUCKETS / 2; i++)
		density->counts[i] = density->counts[2 * i] + density->counts[2 * i + 1];
	memset(density->counts + DENSITY_BUCKETS / 2, 0, sizeof(density->counts) / 2);
	density->shift++;
}

bool hole_absorb(struct hole *hole, const struct hole *next, int64_t spacing)
{
	if (next->begin - hole->end > spacing)
		return false;
	hole->begin = min(hole->begin, next->begin);
	hole->end = max(hole->end, next->end);
	hole->events += next->events;
	hole->is_damage |= next->is_damage;
	return true;
}

static void thin_holes(struct density *density)
{
	struct hole *last = density->holes.items;

	density->hole_spacing = 2 * density->hole_spacing + 1;
	for (size_t i = 1; i < density->holes.count; i++)
		if (!hole_absorb(last, &density->holes.items[i], density->hole_spacing))
			*++last = density->holes.items[i];
	density->holes.count = last + 1 - density->holes.items;
}

void density_add_hole(struct density *density, struct hole hole)
{
	if (!density->holes.count ||
	    !hole_absorb(vector_last(&density->holes), &hole, density->hole_spacing))
		vector_push(&density->holes, hole);
	while (density->holes.count > MAX_HOLES)
		thin_holes(density);
}

/* The state of count_before(), whose times must not decrease. */
struct running_total {
	size_t bucket;
	uint64_t before_bucket;
};

static uint64_t count_before(const struct density *density, struct running_total *total,
			     int64_t time)
{
	time = max(time, 0);
	while (total->bucket < (size_t)min(time >> density->shift, DENSITY_BUCKETS))
		total->before_bucket += density->counts[total->bucket++];
	if (total->bucket == DENSITY_BUCKETS)
		return total->before_bucket;
	unsigned __int128 into = time & ((1LL << density->shift) - 1);

	return total->before_bucket + (density->counts[total->bucket] * into >> density->shift);
}

void density_sample(const struct density *density, int64_t last, struct time_range range,
		    uint64_t *parts, size_t count)
{
	struct running_total total = { 0 };
	uint64_t before =
		count_before(density, &total, range.begin > last ? TIME_MAX : range.begin);

	for (size_t i = 1; i <= count; i++) {
		int64_t end = range.begin +
			      (int64_t)((__int128)(range.end + 1 - range.begin) * i / count);
		uint64_t until = count_before(density, &total, end > last ? TIME_MAX : end);

		parts[i - 1] = until - before;
		before = until;
	}
}

int64_t density_reach(const struct density *density, int64_t time, int direction, uint64_t events)
{
	int64_t first = min(max(time, 0) >> density->shift, DENSITY_BUCKETS - 1), buckets = 1;

	/* The first bucket's own events may all lie on the other side. */
	for (int64_t i = first + direction; i >= 0 && i < DENSITY_BUCKETS; i += direction) {
		buckets++;
		if (density->counts[i] >= events)
			break;
		events -= density->counts[i];
	}
	return buckets << density->shift;
}
