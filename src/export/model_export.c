#include "export/model_export.h"

#include <inttypes.h>

bool query_accepts_event(const struct query *query, const struct moment *now,
			 const struct thread *thread)
{
	if (now->time < query->window.begin || now->time > query->window.end)
		return false;
	if (likely(!query->filter))
		return true;
	struct subject subject = event_subject(now->trace, now->event, thread);

	return filter_accepts(query->filter, now->marks, &subject);
}

struct run *open_export_run(struct query *query, struct observer *observer)
{
	struct run *run = run_open(query, &(struct run_request){ .has_observers = true,
								 .families = ALL_FAMILIES,
								 .on_gaps = GAPS_SURVEY });

	vector_for_each(slot, &query->timeline->slots)
		run->wanted[slot->class->slot] = slot->class->role == ROLE_EVENT &&
						 filter_may_accept(query->filter, slot->class);
	model_observe(run->model, observer);
	return run;
}

struct error *finish_export_run(struct run *run, struct error **failure,
				const struct interruption *interruption)
{
	while (!*failure && run_step(run))
		*failure = *failure ?: interruption->check(interruption->context);
	run_finish(run);
	return *failure ?: filter_check_subjects(run->query->filter);
}

void note_runs_without_cpu(struct timeline *timeline, uint64_t count)
{
	if (count)
		timeline_note(timeline, NOTE_WARNING,
			      "switches left out, since their CPU is not known: %" PRIu64
			      " (record with perf's --sample-cpu)",
			      count);
}
