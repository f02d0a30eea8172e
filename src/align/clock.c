/* The method "clock": two sources read the same clock, in one boot of one machine. */
#include "align/kinship.h"
#include "align/machines.h"
#include "align/methods.h"
#include "align/rates.h"

static int64_t origin(const struct clock_node *node)
{
	return clock_map_apply(&node->trace->rate, node->source->clock.origin);
}

static bool share_tsc(const struct clock_node *a, const struct clock_node *b)
{
	return follows_tsc(a) && follows_tsc(b) && (counts_tsc(a) || counts_tsc(b));
}

static bool have_same_slope(const struct curve *a, const struct curve *b)
{
	const struct knot *one = a->knots.items, *other = b->knots.items;

	return curve_is_shift(a) || curve_is_shift(b) ||
	       (one[1].from == other[1].from && one[1].to - one[0].to == other[1].to - other[0].to);
}

struct curve curve_of_shared_clock(const struct clock_node *a, const struct clock_node *b)
{
	if (!share_tsc(a, b))
		return curve_of_shift(subtract_saturating(origin(b), origin(a)));
	struct curve to_a = curve_from_tsc(a), to_b = curve_from_tsc(b);
	struct curve from_a = curve_inverse(&to_a);
	struct curve curve = have_same_slope(&to_a, &to_b)
				     ? curve_of_shift(subtract_saturating(curve_apply(&to_b, 0),
									  curve_apply(&to_a, 0)))
				     : curve_compose(&from_a, &to_b);

	curve_free(&to_a);
	curve_free(&to_b);
	curve_free(&from_a);
	return curve;
}

static bool is_named(const struct source_clock *clock, const char *name)
{
	return clock->name && !strcmp(clock->name, name);
}

static enum likeness compare_kinds(const struct clock_node *a, const struct clock_node *b)
{
	const struct source_clock *one = &a->source->clock, *other = &b->source->clock;

	if (share_tsc(a, b))
		return CLOCKS_ASSUMED;
	if (one->kind != other->kind || one->kind == CLOCK_KIND_NONE || one->kind == CLOCK_KIND_LOG)
		return CLOCKS_DIFFER;
	/* A date says nothing of which machine's it is. */
	if (one->kind == CLOCK_KIND_REALTIME && !have_same_name(a, b))
		return CLOCKS_DIFFER;
	if (one->kind == CLOCK_KIND_UNKNOWN &&
	    !(have_same_name(a, b) && one->name && is_named(other, one->name) &&
	      a->trace->hz == b->trace->hz))
		return CLOCKS_DIFFER;
	/* ftrace's "local" lacks a constant that the kernel adds for perf and printk. */
	return is_named(one, "local") == is_named(other, "local") ? CLOCKS_ASSUMED : CLOCKS_SIMILAR;
}

static struct time_range mapped_span(const struct clock_node *node, const struct curve *curve)
{
	struct time_range range = node_span(node);

	return range_is_empty(range) ? range
				     : (struct time_range){ curve_apply(curve, range.begin),
							    curve_apply(curve, range.end) };
}

static bool overlap(const struct clock_node *a, const struct clock_node *b,
		    const struct curve *curve)
{
	return !range_is_empty(range_intersection(mapped_span(a, curve), node_span(b)));
}

static bool is_plain_log(const struct clock_node *node)
{
	return node->source->clock.kind == CLOCK_KIND_LOG ||
	       is_named(&node->source->clock, "printk");
}

/* The kernel's own logs are on some clock that counts from the boot, and outlast any trace. */
static bool is_kernel_text(const struct clock_node *node)
{
	return is_named(&node->source->clock, "printk") ||
	       (is_plain_log(node) && is_ftrace_text(node));
}

/* The log's seconds may be those that the trace prints, or those of the clock beneath. */
static enum likeness place_log(const struct clock_node *log, const struct clock_node *trace,
			       int64_t *shift)
{
	const int64_t shifts[] = { 0, subtract_saturating(origin(trace), origin(log)) };

	for (size_t i = 0; i < ARRAY_SIZE(shifts) && is_plain_log(log) && has_clock(trace); i++) {
		struct curve curve = curve_of_shift(shifts[i]);
		struct time_range own = mapped_span(log, &curve);
		struct time_range shared = range_intersection(own, node_span(trace));

		curve_free(&curve);
		*shift = shifts[i];
		if (range_is_empty(shared))
			continue;
		if (is_kernel_text(log))
			return CLOCKS_SIMILAR;
		if (shared.begin == own.begin && shared.end == own.end)
			return CLOCKS_ASSUMED;
	}
	return CLOCKS_DIFFER;
}

static enum likeness compare_with_log(const struct clock_node *a, const struct clock_node *b,
				      struct curve *curve)
{
	int64_t shift = 0;
	enum likeness likeness = place_log(a, b, &shift);

	if (!likeness) {
		likeness = place_log(b, a, &shift);
		shift = subtract_saturating(0, shift);
	}
	if (likeness)
		*curve = curve_of_shift(shift);
	return likeness;
}

static bool may_be_dom0(const struct clock_graph *graph, const struct clock_node *node,
			const struct clock_node *xen)
{
	if (!is_xen(xen) || is_xen(node) || !share_tsc(node, xen))
		return false;
	vector_for_each(other, &graph->nodes)
		if (other->host == xen && node_machine_name(node) && node_machine_name(other) &&
		    !have_same_name(node, other))
			return false;
	return true;
}

enum likeness compare_clocks(const struct clock_graph *graph, const struct clock_node *a,
			     const struct clock_node *b, struct curve *curve)
{
	bool is_one_machine = may_share_machine(graph, a, b);

	/* A guest's times that trace-cmd has moved are on no clock of the guest's. */
	if (a->source->clock.shifted_to_id != b->source->clock.shifted_to_id)
		return CLOCKS_DIFFER;
	enum likeness likeness = compare_kinds(a, b);

	if (!likeness && (is_one_machine || is_xen(a) || is_xen(b)))
		return compare_with_log(a, b, curve);
	if (!likeness || !(is_one_machine || may_be_dom0(graph, a, b) || may_be_dom0(graph, b, a)))
		return CLOCKS_DIFFER;
	*curve = curve_of_shared_clock(a, b);
	if (likeness == CLOCKS_ASSUMED && have_same_boot_id(a, b))
		return CLOCKS_PROVEN;
	if (a->source->clock.kind == CLOCK_KIND_REALTIME || overlap(a, b, curve))
		return likeness;
	curve_free(curve);
	return CLOCKS_DIFFER;
}

static void explain(struct clock_graph *graph, struct edge *edge, enum likeness likeness)
{
	const struct clock_node *log = is_plain_log(edge->from) ? edge->from : edge->to;
	const struct clock_node *other = log == edge->from ? edge->to : edge->from;

	if (is_plain_log(log) && !compare_kinds(log, other)) {
		edge->remark = "the log's clock is assumed, since its times fit";
		edge->error_ns = likeness == CLOCKS_SIMILAR ? UNKNOWN_ERROR : 0;
		timeline_note(
			graph->timeline, NOTE_INFO,
			"%s does not name its clock, and is taken to be on that of %s, since its times fit; if it is not, give --offset or --order",
			log->source->path, other->source->path);
	} else if (likeness == CLOCKS_SIMILAR) {
		edge->remark = "the boot is assumed, and ftrace's local clock is taken for perf's";
		edge->error_ns = UNKNOWN_ERROR;
		timeline_note(
			graph->timeline, NOTE_WARNING,
			"%s and %s are taken to be on one clock, but ftrace's \"local\" can be far from that of perf and printk; record with trace-cmd -C perf",
			edge->from->source->path, edge->to->source->path);
	} else if (likeness == CLOCKS_ASSUMED) {
		edge->remark = "the same boot is assumed";
	}
}

static void place_machines(struct clock_graph *graph, struct edge *edge)
{
	struct clock_node *xen = is_xen(edge->to) ? edge->to : edge->from;
	struct clock_node *other = xen == edge->to ? edge->from : edge->to;

	if (is_xen(xen) == is_xen(other)) {
		machines_join(graph, xen, other);
	} else if (!is_plain_log(other)) {
		machines_set_host(graph, other, xen, (struct hosting){ .vm = 0 });
		edge->remark = "the same boot is assumed, and the kernel is taken to be dom0's";
	}
}

void refute_shared_clock(struct clock_graph *graph, struct clock_node *a,
			 const struct clock_node *b)
{
	vector_push(&graph->doubts, (struct doubt){ a, b, .is_refuted = true });
	graph_decline(
		graph, a,
		"its times overlap those of %s, but it has other threads on the same CPUs, so they are of two machines, boots or clocks",
		b->source->path);
}

/* Whether an edge that rests on names and times stands against the events. */
static bool may_assume(struct clock_graph *graph, const struct edge *edge)
{
	struct clock_node *a = edge->from, *b = edge->to;
	const struct doubt *doubt = machines_find_doubt(graph, a, b);

	if (is_xen(a) || is_xen(b) || (!doubt && (is_log(a) || is_log(b))))
		return true;
	if (doubt && doubt->is_refuted && (doubt->a == a || doubt->a == b) &&
	    (doubt->b == a || doubt->b == b))
		return false;
	enum kinship kinship = compare_threads(graph, a, b, &edge->curve);
	enum kinship needed = !doubt		  ? KINSHIP_UNKNOWN
			      : doubt->is_refuted ? KINSHIP_SAME
						  : KINSHIP_LIKELY;

	if (kinship == KINSHIP_STRANGER && !doubt)
		refute_shared_clock(graph, a, b);
	return kinship >= needed;
}

bool relate_pair_by_clock(struct clock_graph *graph, struct clock_node *a, struct clock_node *b,
			  enum likeness least)
{
	struct edge edge = { a, b, .method = "clock" };

	if (least == CLOCKS_PROVEN && !have_same_boot_id(a, b))
		return false;
	enum likeness likeness = compare_clocks(graph, a, b, &edge.curve);

	if (likeness < least || (likeness != CLOCKS_PROVEN && !may_assume(graph, &edge))) {
		curve_free(&edge.curve);
		return false;
	}
	explain(graph, &edge, likeness);
	place_machines(graph, &edge);
	graph_add_edge(graph, edge);
	return true;
}

void relate_by_clock(struct clock_graph *graph, enum likeness least)
{
	for_each_unrelated_pair(a, b, graph)
		relate_pair_by_clock(graph, a, b, least);
	if (least != CLOCKS_SIMILAR)
		return;
	for_each_unrelated_pair(a, b, graph)
		if (have_same_name(a, b) && compare_kinds(a, b) && may_share_machine(graph, a, b) &&
		    !machines_find_doubt(graph, a, b))
			graph_decline(
				graph, a,
				"it has the host name and the kind of clock of %s, but they do not overlap and no boot id shows that they are of one boot",
				b->source->path);
}
