#include "align/curve.h"

/* Far enough out that rounding a knot to a nanosecond does not tilt the end of a curve. */
#define GUARD_DISTANCE (86400 * NS_PER_SECOND)

void curve_add(struct curve *curve, int64_t from, int64_t to)
{
	if (!curve->knots.count ||
	    (from > vector_last(&curve->knots)->from && to > vector_last(&curve->knots)->to))
		vector_push(&curve->knots, (struct knot){ from, to });
}

struct curve curve_of_shift(int64_t shift)
{
	struct curve curve = { 0 };

	curve_add(&curve, 0, shift);
	return curve;
}

void curve_free(struct curve *curve)
{
	vector_free(&curve->knots);
}

/* Rising knots are at most 2^64 - 1 apart. */
static uint64_t distance(int64_t low, int64_t high)
{
	return (uint64_t)high - (uint64_t)low;
}

int64_t curve_apply(const struct curve *curve, int64_t time)
{
	const struct knot *knot = curve->knots.items;

	if (!curve->knots.count)
		return time;
	if (curve_is_shift(curve))
		return saturate((__int128)time - knot->from + knot->to);
	size_t below = vector_count_below(&curve->knots, from, time);

	knot += min(max(below, (size_t)1), curve->knots.count - 1) - 1;
	__int128 rise =
		(__int128)subtract_saturating(time, knot->from) * distance(knot->to, knot[1].to);

	return saturate(knot->to + rise / distance(knot->from, knot[1].from));
}

struct curve curve_inverse(const struct curve *curve)
{
	struct curve inverse = { 0 };

	vector_for_each(knot, &curve->knots)
		curve_add(&inverse, knot->to, knot->from);
	return inverse;
}

static int compare_times(const void *a, const void *b)
{
	return three_way(*(const int64_t *)a, *(const int64_t *)b);
}

struct curve curve_compose(const struct curve *first, const struct curve *second)
{
	if (curve_is_shift(first) && curve_is_shift(second))
		return curve_of_shift(curve_apply(second, curve_apply(first, 0)));
	struct curve back = curve_inverse(first), both = { 0 };
	AUTO_VECTOR(int64_t) bends = { 0 };

	if (!curve_is_shift(first))
		vector_for_each(knot, &first->knots)
			vector_push(&bends, knot->from);
	if (!curve_is_shift(second))
		vector_for_each(knot, &second->knots)
			vector_push(&bends, curve_apply(&back, knot->from));
	vector_sort(&bends, compare_times);
	if (bends.count && !curve_is_shift(first) && !curve_is_shift(second)) {
		vector_push(&bends, add_saturating(*vector_last(&bends), GUARD_DISTANCE));
		vector_push(&bends, subtract_saturating(bends.items[0], GUARD_DISTANCE));
		vector_sort(&bends, compare_times);
	}
	vector_for_each(time, &bends)
		curve_add(&both, *time, curve_apply(second, curve_apply(first, *time)));
	curve_free(&back);
	return both;
}

void curve_to_map(const struct curve *curve, struct clock_map *map)
{
	const struct knot *knots = curve->knots.items;

	clock_map_free(map);
	if (curve_is_shift(curve) && curve_apply(curve, 0))
		clock_map_add(map, 0, curve_apply(curve, 0), 1, 1);
	for (size_t i = 1; i < curve->knots.count; i++)
		clock_map_add(map, knots[i - 1].from, knots[i - 1].to,
			      distance(knots[i - 1].to, knots[i].to),
			      distance(knots[i - 1].from, knots[i].from));
}
