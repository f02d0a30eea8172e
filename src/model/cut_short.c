/*
 * A file that was cut ends at another time on each CPU, and may lack some CPUs altogether. The cut
 * is met only at the end, so such a source is read once beforehand, to see where each CPU stops.
 */
#include "model/state.h"
#include "timeline/merger.h"

struct cpu_end {
	int64_t last_event, last_gap; /* TIME_MIN if there is none. */
	bool is_named;		      /* As where a thread is to run. */
};

struct ends {
	VECTOR(struct cpu_end) cpus;
	struct cpu_end any; /* The last event of all, and the last gap that has no CPU. */
};

static struct cpu_end *end_of(struct ends *ends, int64_t cpu)
{
	if ((uint64_t)cpu >= MAX_CPUS)
		return NULL;
	while (ends->cpus.count <= (uint64_t)cpu)
		vector_push(&ends->cpus, (struct cpu_end){ TIME_MIN, TIME_MIN });
	return &ends->cpus.items[cpu];
}

static void note_event(struct ends *ends, const struct meaning *meaning, const struct event *event)
{
	struct cpu_end *end = end_of(ends, event->cpu) ?: &ends->any;

	if (event_is_gap(event)) {
		end->last_gap = event->time;
		return;
	}
	if (event->class->role != ROLE_EVENT)
		return;
	end->last_event = ends->any.last_event = event->time;
	end = end_of(ends, operand_or(meaning, event, OPERAND_CPU, NO_ID));
	if (end)
		end->is_named = true;
}

static void find_ends(const struct model *model, const struct track *track, struct ends *ends)
{
	AUTO_FREE bool *wanted = xmalloc(model->timeline->slots.count);
	AUTO_FREE struct slice *slice = xmalloc(sizeof(*slice));
	struct merge_request request = { ALL_TIME, wanted, .only = track };

	memset(wanted, true, model->timeline->slots.count);
	struct merger *merger = merger_open(model->timeline, &request);

	for (; merger_next(merger, slice); merger_release(merger, slice))
		for (struct event **event = slice->events; event < slice->events + slice->count;
		     event++)
			if (!stream_is_userspace(track->source, (*event)->batch->stream))
				note_event(ends, event_meaning(model->vocabulary, *event), *event);
	merger_close(merger);
}

static bool ends_in_gap(const struct cpu_end *end)
{
	return end->last_gap != TIME_MIN && end->last_gap >= end->last_event;
}

void plan_cpu_ends(struct model *model, struct track *track)
{
	struct ends ends = { .any = { TIME_MIN, TIME_MIN } };
	int64_t begin = track_span(track).begin;

	if (!track->has_gap_near_end)
		return;
	find_ends(model, track, &ends);
	bool is_cut = ends_in_gap(&ends.any);

	vector_for_each(end, &ends.cpus)
		is_cut |= ends_in_gap(end);
	vector_for_each(end, &ends.cpus) {
		bool is_missing = end->last_event == TIME_MIN;

		if (ends_in_gap(end) ||
		    (is_missing ? is_cut && end->is_named : ends_in_gap(&ends.any)))
			vector_push(&model->handovers,
				    (struct handover){
					    is_missing ? begin : add_saturating(end->last_event, 1),
					    track->index, FAMILY_NONE, HANDOVER_CPU_ENDS,
					    (int32_t)(end - ends.cpus.items) });
	}
	vector_free(&ends.cpus);
}
