/* The geometry of a fit: paths that stay above all lower bounds and below all upper ones. */
#pragma once

#include <stdbool.h>

#include "base/vector.h"

/* A bound, in nanoseconds from an origin near the others, so that doubles hold it exactly. */
struct point {
	double x, y;
	bool is_lower;
};

/* Lower and upper bounds together, sorted by x. */
struct point_set {
	struct point *points;
	size_t count;
};

/* Only the corners of the two convex hulls can touch a straight line. */
struct hulls {
	VECTOR(struct point) lower, upper;
};

struct range {
	double low, high;
};

static inline double range_middle(struct range range)
{
	return (range.low + range.high) / 2;
}

struct hulls hulls_of(struct point_set set);
void hulls_free(struct hulls *hulls);
/* The heights at @x of the lines of @slope between the hulls. If there is none, low > high. */
struct range hulls_band(const struct hulls *hulls, double slope, double x);
/* The slope, up to @limit either way, whose band is widest. */
double hulls_best_slope(const struct hulls *hulls, double limit);
/* The slopes that have a band, given that @best does. */
struct range hulls_slopes(const struct hulls *hulls, double best, double limit);

/*
 * Fills in, for each point, the values that a path can have there if its slope stays within @wander
 * of @slope. Returns whether there is such a path.
 */
bool find_feasible(struct point_set set, double slope, double wander, struct range *feasible);
/* Removes the points that no path within @max_slope can keep, and as few others as it can. */
void drop_contradictions(struct point_set *set, double max_slope);
