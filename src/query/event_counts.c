#include "query/event_counts.h"

void census_init(struct census *census, const struct timeline *timeline)
{
	*census =
		(struct census){ timeline, xcalloc(timeline->slots.count, sizeof(*census->counts)),
				 xcalloc(timeline->traces.count, sizeof(*census->cpus)) };
}

void census_free(struct census *census)
{
	for (size_t i = 0; i < census->timeline->traces.count; i++)
		vector_free(&census->cpus[i]);
	free(census->counts);
	free(census->cpus);
}

static inline void count_event(struct census *census, const struct event *event)
{
	extent_list *cpus = &census->cpus[event_trace(census->timeline, event)->index];
	size_t index = (uint32_t)event->cpu < MAX_CPUS ? event->cpu + 1 : 0;

	while (unlikely(cpus->count <= index))
		vector_push(cpus, (struct extent){ 0, TIME_MAX, TIME_MIN });
	struct extent *extent = &cpus->items[index];

	census->counts[event->class->slot]++;
	extent->count++;
	extent->first = min(extent->first, event->time);
	extent->last = max(extent->last, event->time);
}

static void count_over_time(struct census *census, const struct slice *slice)
{
	for (size_t i = 0; i < slice->count; i++) {
		uint64_t period = subtract_saturating(slice->events[i]->time, census->origin) /
				  census->period_ns;

		if (period < CENSUS_PERIODS)
			census->periods[period]++;
	}
}

void census_take(struct census *census, struct query *query, struct pass_request request)
{
	AUTO_FREE struct slice *slice = xmalloc(sizeof(*slice));

	/* A pass may be repeated. */
	memset(census->counts, 0, query->timeline->slots.count * sizeof(*census->counts));
	memset(census->periods, 0, sizeof(census->periods));
	for (size_t i = 0; i < query->timeline->traces.count; i++)
		census->cpus[i].count = 0;
	request.gives_events = true;
	struct pass *pass = pass_open(query, &request);

	for (; pass_next(pass, slice); pass_release(pass, slice)) {
		for (size_t i = 0; i < slice->count; i++)
			count_event(census, slice->events[i]);
		if (census->period_ns)
			count_over_time(census, slice);
	}
	pass_close(pass);
}

struct trace_summary census_summarize(const struct census *census, const struct trace *trace)
{
	struct trace_summary summary = { .range = EMPTY_RANGE, .common = ALL_TIME };

	vector_for_each(extent, &census->cpus[trace->index]) {
		struct time_range range = { extent->first, extent->last };

		summary.events += extent->count;
		summary.range = range_union(summary.range, range);
		if (extent->count && extent != census->cpus[trace->index].items) {
			summary.cpus++;
			summary.common = range_intersection(summary.common, range);
		}
	}
	if (trace->source->clock.kind == CLOCK_KIND_NONE)
		summary.range = EMPTY_RANGE;
	if (!summary.cpus || range_is_empty(summary.range))
		summary.common = summary.range;
	return summary;
}
