/*
 * Fitting one clock to another from causes and effects.
 *
 * A cause on one clock with its effect on the other bounds the offset between them from one side.
 * The fit is the simplest curve that keeps all bounds: a constant, else a straight line, else a
 * piecewise-linear one.
 */
#pragma once

#include "align/curve.h"

/* The most by which NTP will slew a clock, and several times a crystal's tolerance. */
#define MAX_DRIFT 500e-6

/* At @time on the first clock, the second is ahead by at least, or at most, @offset. */
struct bound {
	int64_t time, offset;
};

typedef VECTOR(struct bound) bound_list;

struct bounds {
	bound_list lower, upper;
};

struct fit {
	struct curve curve;
	int64_t error_ns;	/* Anywhere in the range; UNKNOWN_ERROR if one side has no bound. */
	int64_t inner_error_ns; /* From the first bound to the last. */
	uint64_t violated;
	bool is_piecewise;
	double least_drift, most_drift; /* Of the straight lines that fit, if any does. */
};

/*
 * Each bound may be off by @resolution. @range is the first clock's. If bounds contradict each
 * other, as few as possible are dropped. Returns false, with nothing to free, if there are
 * no bounds.
 */
bool fit_bounds(const struct bounds *bounds, int64_t resolution, struct time_range range,
		double max_drift, struct fit *fit);
/* How many of the bounds @curve breaks. */
uint64_t bounds_violated(const struct bounds *bounds, const struct curve *curve);
void bounds_free(struct bounds *bounds);
#define AUTO_BOUNDS CLEANUP(bounds_free) struct bounds

/* What `weft sync` should say of the fit, or NULL. */
const char *fit_remark(const struct fit *fit, struct arena *arena);

static inline void bounds_add(bound_list *list, int64_t time, int64_t other_time)
{
	vector_push(list, (struct bound){ time, subtract_saturating(other_time, time) });
}
