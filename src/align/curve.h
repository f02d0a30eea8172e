/* A relation between two clocks, as the points that it goes through. */
#pragma once

#include "timeline/clock_map.h"

struct knot {
	int64_t from, to;
};

/*
 * Both members of the knots rise strictly. The curve is straight between them, and goes on straight
 * past the ends. With one knot it is a shift, and with none the identity.
 */
struct curve {
	VECTOR(struct knot) knots;
};

/* A knot that does not lie beyond the last one is left out. */
void curve_add(struct curve *curve, int64_t from, int64_t to);
struct curve curve_of_shift(int64_t shift);
void curve_free(struct curve *curve);

int64_t curve_apply(const struct curve *curve, int64_t time);
struct curve curve_inverse(const struct curve *curve);
/* @first, and then @second. */
struct curve curve_compose(const struct curve *first, const struct curve *second);
void curve_to_map(const struct curve *curve, struct clock_map *map);

static inline bool curve_is_shift(const struct curve *curve)
{
	return curve->knots.count < 2;
}
