/* The pauses of a guest: the times between the events of each of its CPUs. */
#pragma once

#include "align/guest/host_survey.h"

struct guest_cpu {
	uint64_t events;
	struct time_range range;
	/* Between events, in order. The first begins at TIME_MIN, and the last ends at TIME_MAX. */
	range_list pauses;
	struct vcpu_thread *thread; /* The host's thread that runs it, once that is found. */
};

struct guest_survey {
	struct clock_node *node;
	VECTOR(struct guest_cpu) cpus;
	int64_t shortest; /* Shorter pauses are not listed. */
	struct time_range range;
};

/* Reads the whole recording, and lists as many of the longest pauses as memory allows. */
void guest_survey_read(struct guest_survey *guest, const struct clock_graph *graph,
		       struct clock_node *node);
void guest_survey_free(struct guest_survey *guest);

static inline bool is_stamped_by_cpu(const struct event *event)
{
	return event->class->role == ROLE_EVENT && has_cpu(event);
}
