#include "align/shared_clock.h"

static bool counts_tsc(const struct clock_node *node)
{
	const struct source_clock *clock = &node->source->clock;

	/* Text does not name its clock, but x86-tsc is the one that people use. */
	return clock->kind == CLOCK_KIND_TSC || (clock->counts_cycles && is_ftrace_text(node));
}

bool follows_tsc(const struct clock_node *node)
{
	const struct source_clock *clock = &node->source->clock;

	if (clock->from_tsc.multiplier)
		return clock->from_tsc.shift < 48;
	return counts_tsc(node) && (clock->counts_cycles || clock->hz);
}

struct curve curve_from_tsc(const struct clock_node *node)
{
	const struct source_clock *clock = &node->source->clock;
	struct curve curve = { 0 };
	int64_t zero = clock_map_apply(&node->trace->rate, clock->origin);
	int64_t cycles = saturate(node->trace->hz ?: clock->hz), ns = NS_PER_SECOND;

	if (clock->from_tsc.multiplier) {
		zero = (int64_t)clock->from_tsc.zero;
		cycles = 1LL << clock->from_tsc.shift;
		ns = clock->from_tsc.multiplier;
	}
	/* A long baseline keeps the slope exact when curves are composed. */
	int64_t scale = max((1LL << 56) / max(cycles, ns), 1LL);

	curve_add(&curve, 0, zero);
	curve_add(&curve, cycles * scale, add_saturating(zero, ns * scale));
	return curve;
}

bool share_tsc(const struct clock_node *a, const struct clock_node *b)
{
	return follows_tsc(a) && follows_tsc(b) && (counts_tsc(a) || counts_tsc(b));
}

static bool have_same_slope(const struct curve *a, const struct curve *b)
{
	const struct curve_point *one = a->points.items, *other = b->points.items;

	return curve_is_shift(a) || curve_is_shift(b) ||
	       (one[1].from == other[1].from && one[1].to - one[0].to == other[1].to - other[0].to);
}

struct curve curve_of_shared_clock(const struct clock_node *a, const struct clock_node *b)
{
	if (!share_tsc(a, b))
		return curve_of_shift(
			subtract_saturating(trace_origin(b->trace), trace_origin(a->trace)));
	AUTO_CURVE to_a = curve_from_tsc(a);
	AUTO_CURVE to_b = curve_from_tsc(b);
	AUTO_CURVE from_a = curve_inverse(&to_a);

	if (have_same_slope(&to_a, &to_b))
		return curve_of_shift(
			subtract_saturating(curve_apply(&to_b, 0), curve_apply(&to_a, 0)));
	return curve_compose(&from_a, &to_b);
}
