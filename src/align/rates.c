/* Chooses the rates of clocks that count cycles. */
#include <inttypes.h>

#include "align/methods.h"
#include "align/shared_clock.h"

/* What xenalyze assumes too. */
#define USUAL_TSC_HZ 2400000000

static uint64_t tsc_rate(const struct clock_node *node)
{
	const struct source_clock *clock = &node->source->clock;

	if (node->rate_origin != RATE_KNOWN || !follows_tsc(node))
		return 0;
	if (!clock->from_tsc.multiplier)
		return node->trace->hz ?: clock->hz;
	return ((unsigned __int128)NS_PER_SECOND << clock->from_tsc.shift) /
	       clock->from_tsc.multiplier;
}

static struct time_range range_in_cycles(const struct clock_node *node)
{
	AUTO_CURVE from_tsc = curve_from_tsc(node);
	AUTO_CURVE to_tsc = curve_inverse(&from_tsc);

	return curve_apply_range(&to_tsc, node_range(node));
}

/* If two sources' readings overlap, they are of one TSC. If not, its rate is still a good guess. */
static void borrow_rate(struct clock_graph *graph, struct clock_node *node)
{
	vector_for_each(source_node, &graph->nodes) {
		if (!tsc_rate(source_node))
			continue;
		bool is_same = !range_is_empty(
			range_intersection(range_in_cycles(node), range_in_cycles(source_node)));

		if (!is_same && node->rate_source)
			continue;
		trace_set_rate(node->trace, tsc_rate(source_node));
		node->rate_source = source_node;
		node->rate_origin = is_same ? RATE_KNOWN : RATE_BORROWED;
		if (is_same)
			return;
	}
}

static struct error *apply_option(struct clock_graph *graph, const char *setting)
{
	struct clock_node *named = NULL;
	const char *value = setting;
	uint64_t hz;

	if (strchr(setting, '='))
		TRY(graph_parse_setting(graph, "--hz", setting, &named, &value));
	if (!parse_rate(value, &hz))
		return error_usage("--hz: \"%s\" is not a rate, such as 2.4G or 2445416k", value);
	if (named && !named->source->clock.counts_cycles)
		return error_usage("--hz: the clock of %s does not count cycles",
				   named->source->path);
	vector_for_each(node, &graph->nodes)
		if (node->source->clock.counts_cycles && (!named || have_same_path(node, named)))
			trace_set_rate(node->trace, hz);
	return NULL;
}

struct error *rates_choose(struct clock_graph *graph)
{
	/* A rate for one source wins over a rate for all, wherever it stands. */
	for (int names_source = 0; names_source < 2; names_source++)
		vector_for_each(setting, &graph->options->rates)
			if (!!strchr(*setting, '=') == names_source)
				TRY(apply_option(graph, *setting));
	vector_for_each(node, &graph->nodes) {
		if (!node->source->clock.counts_cycles || node->trace->hz)
			continue;
		node->rate_origin = RATE_ASSUMED;
		trace_set_rate(node->trace, follows_tsc(node) ? USUAL_TSC_HZ : NS_PER_SECOND);
	}
	vector_for_each(node, &graph->nodes)
		if (node->rate_origin == RATE_ASSUMED && follows_tsc(node))
			borrow_rate(graph, node);
	return NULL;
}

void rates_explain(struct clock_graph *graph)
{
	vector_for_each(node, &graph->nodes) {
		const char *path = node->source->path;

		if (node->rate_origin == RATE_BORROWED)
			timeline_note(graph->timeline, NOTE_INFO,
				      "%s: its TSC is taken to tick at %" PRIu64
				      " Hz, like that of %s; --hz sets another rate",
				      path, node->trace->hz, node->rate_source->source->path);
		else if (node->rate_origin == RATE_ASSUMED)
			timeline_note(
				graph->timeline, NOTE_WARNING,
				"%s: the rate of its %s is not recorded, so times assume %g GHz; give the true rate with --hz%s",
				path, follows_tsc(node) ? "TSC" : "cycle counter",
				(double)node->trace->hz / 1e9,
				is_xen_trace(node) ? " or XEN_CPUHZ (cpu_mhz in xl info)" : "");
	}
}
