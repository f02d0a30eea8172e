#include "align/geometry.h"

#include <math.h>
#include <stdint.h>

enum {
	SEARCH_STEPS = 100,
	/* After this many steps, contradictions are dropped all at once, not one by one. */
	DROPPING_BUDGET = 50 * 1000 * 1000,
};

/* Positive if @middle lies above the chord from @left to @right. */
static double height_above_chord(struct point left, struct point middle, struct point right)
{
	return (middle.y - left.y) * (right.x - left.x) - (right.y - left.y) * (middle.x - left.x);
}

static bool is_inside_hull(const struct point *last, struct point next)
{
	double height = height_above_chord(last[-1], *last, next);

	return next.is_lower ? height < 0 : height > 0;
}

struct hulls hulls_of(struct point_set set)
{
	struct hulls hulls = { 0 };

	for (size_t i = 0; i < set.count; i++) {
		struct point point = set.points[i];
		typeof(hulls.lower) *hull = point.is_lower ? &hulls.lower : &hulls.upper;

		while (hull->count > 1 && is_inside_hull(vector_last(hull), point))
			hull->count--;
		vector_push(hull, point);
	}
	return hulls;
}

void hulls_free(struct hulls *hulls)
{
	vector_free(&hulls->lower);
	vector_free(&hulls->upper);
}

struct range hulls_band(const struct hulls *hulls, double slope, double x)
{
	struct range band = { -INFINITY, INFINITY };

	vector_for_each(point, &hulls->lower)
		band.low = max(band.low, point->y + slope * (x - point->x));
	vector_for_each(point, &hulls->upper)
		band.high = min(band.high, point->y + slope * (x - point->x));
	return band;
}

static double band_width(const struct hulls *hulls, double slope)
{
	struct range band = hulls_band(hulls, slope, 0);

	return band.high - band.low;
}

/* The width is concave in the slope. */
double hulls_best_slope(const struct hulls *hulls, double limit)
{
	struct range slopes = { -limit, limit };

	for (int step = 0; step < SEARCH_STEPS; step++) {
		double third = (slopes.high - slopes.low) / 3;

		if (band_width(hulls, slopes.low + third) < band_width(hulls, slopes.high - third))
			slopes.low += third;
		else
			slopes.high -= third;
	}
	return range_middle(slopes);
}

static double last_slope_with_band(const struct hulls *hulls, double inside, double outside)
{
	for (int step = 0; step < SEARCH_STEPS; step++) {
		double middle = (inside + outside) / 2;

		if (band_width(hulls, middle) >= 0)
			inside = middle;
		else
			outside = middle;
	}
	return inside;
}

struct range hulls_slopes(const struct hulls *hulls, double best, double limit)
{
	return (struct range){ last_slope_with_band(hulls, best, -limit),
			       last_slope_with_band(hulls, best, limit) };
}

static void narrow(struct range *range, struct range neighbour, double run, double slope,
		   double wander)
{
	range->low = max(range->low, neighbour.low + slope * run - wander * fabs(run));
	range->high = min(range->high, neighbour.high + slope * run + wander * fabs(run));
}

bool find_feasible(struct point_set set, double slope, double wander, struct range *feasible)
{
	const struct point *points = set.points;
	bool is_open = true;

	for (size_t i = 0; i < set.count; i++) {
		feasible[i] = points[i].is_lower ? (struct range){ points[i].y, INFINITY }
						 : (struct range){ -INFINITY, points[i].y };
		if (i)
			narrow(&feasible[i], feasible[i - 1], points[i].x - points[i - 1].x, slope,
			       wander);
	}
	for (size_t i = set.count; i--;) {
		if (i + 1 < set.count)
			narrow(&feasible[i], feasible[i + 1], points[i].x - points[i + 1].x, slope,
			       wander);
		is_open &= feasible[i].low <= feasible[i].high;
	}
	return is_open;
}

/* By how much the bounds on the other side contradict this one. */
static double excess(struct point point, struct range feasible)
{
	return point.is_lower ? point.y - feasible.high : feasible.low - point.y;
}

/* How many bounds on the other side cannot be kept together with this one. */
static size_t count_conflicts(struct point_set set, struct point point, double max_slope)
{
	size_t count = 0;

	for (size_t i = 0; i < set.count; i++) {
		struct point other = set.points[i];
		double overlap = point.is_lower ? point.y - other.y : other.y - point.y;

		count += other.is_lower != point.is_lower &&
			 overlap > max_slope * fabs(other.x - point.x);
	}
	return count;
}

/* Of the worst lower bound and the worst upper bound, the one that conflicts with more others. */
static size_t find_outlier(struct point_set set, const struct range *feasible, double max_slope)
{
	const struct point *points = set.points;
	size_t worst[2] = { 0, 0 };
	double most[2] = { -INFINITY, -INFINITY };

	for (size_t i = 0; i < set.count; i++)
		if (excess(points[i], feasible[i]) > most[points[i].is_lower]) {
			most[points[i].is_lower] = excess(points[i], feasible[i]);
			worst[points[i].is_lower] = i;
		}
	return worst[count_conflicts(set, points[worst[1]], max_slope) >
		     count_conflicts(set, points[worst[0]], max_slope)];
}

void drop_contradictions(struct point_set *set, double max_slope)
{
	AUTO_FREE struct range *feasible = xcalloc(set->count, sizeof(*feasible));
	struct point *points = set->points;

	for (size_t work = 0; !find_feasible(*set, 0, max_slope, feasible);) {
		size_t outlier = find_outlier(*set, feasible, max_slope), kept = 0;
		bool drops_all = (work += set->count) > DROPPING_BUDGET;

		for (size_t i = 0; i < set->count; i++)
			if (i != outlier && !(drops_all && excess(points[i], feasible[i]) > 0))
				points[kept++] = points[i];
		set->count = kept;
	}
}
