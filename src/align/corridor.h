/* The geometry behind a fit: the corridor between floors and ceilings, and lines through it. */
#pragma once

#include <stdbool.h>

#include "base/vector.h"

/* A bound, in nanoseconds from an origin near the others, so that doubles hold it exactly. */
struct point {
	double x, y;
	bool is_floor;
};

/* Sorted by x. */
struct corridor {
	struct point *points;
	size_t count;
};

/* Only the corners of the two convex hulls can touch a straight line. */
struct hulls {
	VECTOR(struct point) floor, ceiling;
};

struct range {
	double low, high;
};

static inline double range_middle(struct range range)
{
	return (range.low + range.high) / 2;
}

struct hulls hulls_of(struct corridor corridor);
void hulls_free(struct hulls *hulls);
/* Where lines of @slope that clear both hulls pass @x. If none does, low is above high. */
struct range hulls_band(const struct hulls *hulls, double slope, double x);
/* The slope, up to @limit either way, whose band is widest. */
double hulls_best_slope(const struct hulls *hulls, double limit);
/* The slopes that have a band, given that @best does. */
struct range hulls_slopes(const struct hulls *hulls, double best, double limit);

/*
 * Fills in, for each point, the values that a path can have there if its slope stays within @wander
 * of @slope. Returns whether there is such a path.
 */
bool corridor_tube(struct corridor corridor, double slope, double wander, struct range *tube);
/* Removes the points that no path within @max_slope can keep, and as few others as it can. */
void corridor_drop_contradictions(struct corridor *corridor, double max_slope);
