#include "export/observing.h"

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

/* It only notes how far the model has come. */
struct timekeeper {
	struct observer observer;
	int64_t time;
};

static void keep_time(struct observer *observer, const struct moment *now,
		      const struct binding *binding, struct thread *thread)
{
	container_of(observer, struct timekeeper, observer)->time = now->time;
}

struct error *run_export_pass(struct query *query, struct model *model, bool *wanted, int64_t until,
			      struct error **failure, const struct interruption *interruption)
{
	struct timekeeper timekeeper = { { .event = keep_time }, TIME_MIN };
	AUTO_FREE struct slice *slice = xmalloc(sizeof(*slice));

	vector_for_each(slot, &query->timeline->slots)
		wanted[slot->class->slot] |= slot->class->role == ROLE_EVENT &&
					     filter_may_accept(query->filter, slot->class);
	if (until != TIME_MAX)
		model_observe(model, &timekeeper.observer);
	struct pass *pass =
		pass_open(query, &(struct pass_request){ .model = model, .also_wanted = wanted });

	while (!*failure && timekeeper.time <= until && pass_next(pass, slice)) {
		pass_release(pass, slice);
		*failure = *failure ?: interruption->check(interruption->context);
	}
	pass_close(pass);
	return *failure ?: filter_check_subjects(query->filter);
}

void note_runs_without_cpu(struct timeline *timeline, uint64_t count)
{
	if (count)
		timeline_note(timeline, NOTE_WARNING,
			      "switches left out, since their CPU is not known: %" PRIu64
			      " (record with perf's --sample-cpu)",
			      count);
}
