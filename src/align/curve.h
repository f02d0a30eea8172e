/* A relation between two clocks, as the points that it goes through. */
#pragma once

#include "timeline/timeline.h"

struct curve_point {
	int64_t from, to;
};

/*
 * Both times rise strictly from point to point. The curve is straight between the points, and goes
 * on straight past the ends. With one point it is a shift, and with none the identity.
 */
struct curve {
	VECTOR(struct curve_point) points;
};

/* A point that does not lie beyond the last one is left out. */
void curve_add(struct curve *curve, int64_t from, int64_t to);
struct curve curve_of_shift(int64_t shift);
void curve_free(struct curve *curve);
#define AUTO_CURVE CLEANUP(curve_free) struct curve

int64_t curve_apply(const struct curve *curve, int64_t time);
struct time_range curve_apply_range(const struct curve *curve, struct time_range range);
struct curve curve_inverse(const struct curve *curve);
/* @first, and then @second. */
struct curve curve_compose(const struct curve *first, const struct curve *second);
void curve_to_map(const struct curve *curve, struct clock_map *map);

static inline bool curve_is_shift(const struct curve *curve)
{
	return curve->points.count < 2;
}
