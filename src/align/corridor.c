#include "align/corridor.h"

#include <math.h>
#include <stdint.h>

enum {
	SEARCH_STEPS = 100,
	/* Points visited while dropping contradictions one by one. Then they go wholesale. */
	DROPPING_BUDGET = 50 * 1000 * 1000,
};

/* Positive if @middle lies above the chord from @left to @right. */
static double bulge(struct point left, struct point middle, struct point right)
{
	return (middle.y - left.y) * (right.x - left.x) - (right.y - left.y) * (middle.x - left.x);
}

static bool is_hidden(const struct point *last, struct point next)
{
	double height = bulge(last[-1], *last, next);

	return next.is_floor ? height < 0 : height > 0;
}

struct hulls hulls_of(struct corridor corridor)
{
	struct hulls hulls = { 0 };

	for (size_t i = 0; i < corridor.count; i++) {
		struct point point = corridor.points[i];
		typeof(hulls.floor) *hull = point.is_floor ? &hulls.floor : &hulls.ceiling;

		while (hull->count > 1 && is_hidden(vector_last(hull), point))
			hull->count--;
		vector_push(hull, point);
	}
	return hulls;
}

void hulls_free(struct hulls *hulls)
{
	vector_free(&hulls->floor);
	vector_free(&hulls->ceiling);
}

struct range hulls_band(const struct hulls *hulls, double slope, double x)
{
	struct range band = { -INFINITY, INFINITY };

	vector_for_each(point, &hulls->floor)
		band.low = max(band.low, point->y + slope * (x - point->x));
	vector_for_each(point, &hulls->ceiling)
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

bool corridor_tube(struct corridor corridor, double slope, double wander, struct range *tube)
{
	const struct point *points = corridor.points;
	bool is_open = true;

	for (size_t i = 0; i < corridor.count; i++) {
		tube[i] = points[i].is_floor ? (struct range){ points[i].y, INFINITY }
					     : (struct range){ -INFINITY, points[i].y };
		if (i)
			narrow(&tube[i], tube[i - 1], points[i].x - points[i - 1].x, slope, wander);
	}
	for (size_t i = corridor.count; i--;) {
		if (i + 1 < corridor.count)
			narrow(&tube[i], tube[i + 1], points[i].x - points[i + 1].x, slope, wander);
		is_open &= tube[i].low <= tube[i].high;
	}
	return is_open;
}

/* By how much the points of the other kind reach past this one. */
static double excess(struct point point, struct range tube)
{
	return point.is_floor ? point.y - tube.high : tube.low - point.y;
}

/* How many points of the other kind cannot be kept together with this one. */
static size_t count_enemies(struct corridor corridor, struct point point, double max_slope)
{
	size_t count = 0;

	for (size_t i = 0; i < corridor.count; i++) {
		struct point other = corridor.points[i];
		double overlap = point.is_floor ? point.y - other.y : other.y - point.y;

		count += other.is_floor != point.is_floor &&
			 overlap > max_slope * fabs(other.x - point.x);
	}
	return count;
}

/* Of the floor and the ceiling that contradict each other most, the one with more enemies. */
static size_t find_culprit(struct corridor corridor, const struct range *tube, double max_slope)
{
	const struct point *points = corridor.points;
	size_t worst[2] = { 0, 0 };
	double most[2] = { -INFINITY, -INFINITY };

	for (size_t i = 0; i < corridor.count; i++)
		if (excess(points[i], tube[i]) > most[points[i].is_floor]) {
			most[points[i].is_floor] = excess(points[i], tube[i]);
			worst[points[i].is_floor] = i;
		}
	return worst[count_enemies(corridor, points[worst[1]], max_slope) >
		     count_enemies(corridor, points[worst[0]], max_slope)];
}

void corridor_drop_contradictions(struct corridor *corridor, double max_slope)
{
	AUTO_FREE struct range *tube = xcalloc(corridor->count, sizeof(*tube));
	struct point *points = corridor->points;

	for (size_t work = 0; !corridor_tube(*corridor, 0, max_slope, tube);) {
		size_t culprit = find_culprit(*corridor, tube, max_slope), kept = 0;
		bool is_wholesale = (work += corridor->count) > DROPPING_BUDGET;

		for (size_t i = 0; i < corridor->count; i++)
			if (i != culprit && !(is_wholesale && excess(points[i], tube[i]) > 0))
				points[kept++] = points[i];
		corridor->count = kept;
	}
}
