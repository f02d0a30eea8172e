/*
 * The method "events": two tracers on one machine recorded some of the same events.
 *
 * An event is recognised by itself and the few of its kind before it on its CPU. Each tracer stamps
 * it separately, but both do so before either stamps the next, and that bounds the offset.
 */
#include <xxhash.h>

#include "align/fit.h"
#include "align/machines.h"
#include "align/methods.h"
#include "align/reader.h"
#include "align/sightings.h"

/* How far apart two tracers' stamps of one event are believed to be. */
#define MAX_STAMP_DISTANCE (2 * NS_PER_MS)

enum {
	/* Each event shifts the key by 64 / HISTORY bits, so this many make it up. */
	HISTORY = 8,
	ENOUGH_MATCHES = 12,
	/* Of what one source recognises while both record, the other must know one in this many. */
	EVENTS_PER_MATCH = 4,
	MATCHES_PER_VIOLATION = 10,
};

/* What every tracer records alike, and the operands that tell two such events apart. */
static const struct {
	bool is_used;
	enum operand first, second;
} signs[KIND_COUNT] = {
	[KIND_SWITCH] = { true, OPERAND_TID, OPERAND_NEXT_TID },
	[KIND_WAKING] = { true, OPERAND_TID, OPERAND_CPU },
	[KIND_WAKEUP] = { true, OPERAND_TID, OPERAND_CPU },
	[KIND_SYSCALL_EXIT] = { true, OPERAND_RESULT, OPERAND_RESULT },
	[KIND_IRQ_ENTRY] = { true, OPERAND_NUMBER, OPERAND_NUMBER },
	[KIND_SOFTIRQ_ENTRY] = { true, OPERAND_NUMBER, OPERAND_NUMBER },
	[KIND_BLOCK_ISSUE] = { true, OPERAND_SECTOR, OPERAND_SIZE },
	[KIND_BLOCK_COMPLETE] = { true, OPERAND_SECTOR, OPERAND_SIZE },
	[KIND_VM_EXIT] = { true, OPERAND_NUMBER, OPERAND_NUMBER },
	[KIND_MARKER] = { true, OPERAND_TEXT, OPERAND_TEXT },
};

struct align_history {
	uint64_t key;
	int64_t time;
	unsigned length;
};

struct cpu_histories {
	struct align_history by_kind[KIND_COUNT];
};

struct twin {
	const struct align_sighting *first, *second;
	int64_t offset;
};

typedef VECTOR(struct twin) twin_list;

static bool has_signs(const struct binding *binding, const struct event_class *class)
{
	return signs[binding->kind].is_used && binding->operands[signs[binding->kind].first];
}

static uint64_t sign_of(const struct binding *binding, const struct event *event)
{
	if (binding->kind != KIND_MARKER)
		return key_mix(
			key_mix(0, operand_or(binding, event, signs[binding->kind].first, 0)),
			operand_or(binding, event, signs[binding->kind].second, 0));
	struct text text = operand_text(binding, event, OPERAND_TEXT);

	/* ftrace adds one. */
	text.length -= text.length && text.data[text.length - 1] == '\n';
	return XXH3_64bits(text.data, text.length);
}

/* The key's low bits are the kind. */
#define KIND_MASK 63ULL
_Static_assert(KIND_COUNT <= KIND_MASK + 1, "a key has room for every term");

static void collect(const struct clock_graph *graph, const struct clock_node *node,
		    const bool *shared, struct sightings *sightings)
{
	AUTO_VECTOR(struct cpu_histories) cpus = { 0 };
	struct align_reader reader;

	*sightings = (struct sightings){ .kept_per_key = 2 };
	reader_open(&reader, graph, node, has_signs, ALL_TIME);
	for (const struct event *event; (event = reader_next(&reader));) {
		const struct binding *binding = reader_binding(&reader, event);

		if (!shared[binding->kind] || !has_signs(binding, event->class) || !has_cpu(event))
			continue;
		while (cpus.count <= (size_t)event->cpu)
			vector_add(&cpus);
		struct align_history *history = &cpus.items[event->cpu].by_kind[binding->kind];

		history->key = (history->key << 64 / HISTORY) + sign_of(binding, event);

		uint64_t key = (key_mix(history->key, event->cpu) & ~KIND_MASK) | binding->kind;

		if (history->length < HISTORY)
			history->length++;
		else
			sightings_add(sightings,
				      (struct align_sighting){ key, event->time, history->time });
		history->time = event->time;
	}
	reader_close(&reader);
	sightings_finish(sightings);
}

static int compare_offsets(const void *a, const void *b)
{
	return three_way(((const struct twin *)a)->offset, ((const struct twin *)b)->offset);
}

/* The events that each side has once, without those that only look alike. */
static twin_list find_twins(const struct sightings *first, const struct sightings *second)
{
	twin_list twins = { 0 };
	size_t kept = 0;

	for (struct meeting met = { 0 }; sightings_meet(first, second, &met);)
		if (met.first_count == 1 && met.second_count == 1)
			vector_push(&twins, (struct twin){ met.first, met.second,
							   subtract_saturating(met.second->time,
									       met.first->time) });
	if (!twins.count)
		return twins;
	vector_sort(&twins, compare_offsets);
	struct twin median = twins.items[twins.count / 2];

	vector_for_each(twin, &twins) {
		double run = (double)subtract_saturating(twin->first->time, median.first->time);
		double apart = (double)subtract_saturating(twin->offset, median.offset);

		if (__builtin_fabs(apart) <= MAX_STAMP_DISTANCE + MAX_DRIFT * __builtin_fabs(run))
			twins.items[kept++] = *twin;
	}
	twins.count = kept;
	return twins;
}

/* How many events, of the kinds that have twins, this side has once within @range. */
static size_t count_recognised(const struct sightings *own, const struct sightings *other,
			       const twin_list *twins, struct time_range range)
{
	uint64_t kinds = 0;
	size_t count = 0;

	vector_for_each(twin, twins)
		kinds |= 1ULL << (twin->first->key & KIND_MASK);
	for (struct meeting met = { 0 }; sightings_meet(own, own, &met);)
		count += met.first_count == 1 && kinds >> (met.first->key & KIND_MASK) & 1 &&
			 met.first->time >= range.begin && met.first->time <= range.end &&
			 sightings_would_keep(other, met.first->key);
	return count;
}

static struct time_range shifted(struct time_range range, int64_t by)
{
	return (struct time_range){ add_saturating(range.begin, by),
				    add_saturating(range.end, by) };
}

/* Two runs of one program repeat some stretches of events, but not most of them. */
static bool are_convincing(const struct clock_node *a, const struct clock_node *b,
			   const struct sightings seen[2], const twin_list *twins)
{
	if (twins->count < ENOUGH_MATCHES)
		return false;
	int64_t offset = twins->items[twins->count / 2].offset;
	size_t first = count_recognised(&seen[0], &seen[1], twins,
					shifted(node_span(b), subtract_saturating(0, offset)));
	size_t second = count_recognised(&seen[1], &seen[0], twins, shifted(node_span(a), offset));

	return twins->count * EVENTS_PER_MATCH >= min(first, second);
}

/* If the clocks may be one, and the events agree, they are. */
static void prefer_one_clock(const struct clock_graph *graph, struct edge *edge,
			     const struct bounds *bounds)
{
	struct curve shared = { 0 };

	if (!compare_clocks(graph, edge->from, edge->to, &shared) ||
	    bounds_violated(bounds, &shared) > edge->violated) {
		curve_free(&shared);
		return;
	}
	curve_free(&edge->curve);
	edge->curve = shared;
	edge->method = "clock";
	edge->error_ns = add_saturating(edge->error_ns, edge->error_ns);
	edge->remark = "the events that both recorded bear it out";
}

static void fit_twins(struct clock_graph *graph, struct clock_node *a, struct clock_node *b,
		      const twin_list *twins)
{
	struct bounds bounds = { 0 };
	struct fit fit;

	vector_for_each(twin, twins) {
		bounds_add(&bounds.floors, twin->first->time, twin->second->earlier);
		bounds_add(&bounds.ceilings, twin->first->earlier, twin->second->time);
	}
	fit_bounds(&bounds, pair_resolution(a, b), node_span(a), MAX_DRIFT, &fit);
	if (fit.violated * MATCHES_PER_VIOLATION > twins->count) {
		curve_free(&fit.curve);
	} else {
		struct edge edge = edge_of_fit(graph, a, b, "events", &fit, 2 * twins->count);

		prefer_one_clock(graph, &edge, &bounds);
		machines_join(graph, a, b);
		graph_add_edge(graph, edge);
	}
	bounds_free(&bounds);
}

static void relate_pair(struct clock_graph *graph, struct clock_node *a, struct clock_node *b)
{
	struct sightings seen[2];
	bool shared[KIND_COUNT], shares_any = false;

	for (enum event_kind kind = 0; kind < KIND_COUNT; kind++) {
		shared[kind] = signs[kind].is_used &&
			       trace_declares(graph->vocabulary, a->trace, kind) &&
			       trace_declares(graph->vocabulary, b->trace, kind);
		shares_any |= shared[kind];
	}
	if (!shares_any)
		return;
	collect(graph, a, shared, &seen[0]);
	collect(graph, b, shared, &seen[1]);
	twin_list twins = find_twins(&seen[0], &seen[1]);

	if (are_convincing(a, b, seen, &twins))
		fit_twins(graph, a, b, &twins);
	vector_free(&twins);
	sightings_free(&seen[0]);
	sightings_free(&seen[1]);
}

/* One machine has one of each. Sources that read it and do not overlap share no event. */
static bool read_one_known_clock(const struct clock_node *a, const struct clock_node *b)
{
	enum clock_kind kind = a->source->clock.kind;

	return kind == b->source->clock.kind && kind != CLOCK_KIND_UNKNOWN &&
	       kind != CLOCK_KIND_LOG && kind != CLOCK_KIND_SCHED;
}

void relate_by_events(struct clock_graph *graph)
{
	for_each_unrelated_pair(a, b, graph)
		if (has_clock(a) && has_clock(b) && !read_one_known_clock(a, b) &&
		    may_share_machine(graph, a, b))
			relate_pair(graph, a, b);
}
