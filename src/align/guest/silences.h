/* A guest's side: when each of its CPUs recorded nothing. */
#pragma once

#include "align/guest/absences.h"

struct guest_cpu {
	uint64_t events;
	struct time_range range;
	/* Between events, in order. The first begins at TIME_MIN, and the last ends at TIME_MAX. */
	span_list silences;
	struct vcpu_thread *thread; /* The host's thread that runs it, once that is found. */
};

struct guest_halts {
	struct clock_node *node;
	VECTOR(struct guest_cpu) cpus;
	int64_t shortest; /* Shorter silences are not listed. */
	struct time_range range;
};

/* Reads the whole recording, and lists as many of the longest silences as memory allows. */
void guest_survey(struct guest_halts *guest, const struct clock_graph *graph,
		  struct clock_node *node);
void guest_free(struct guest_halts *guest);

/* An event that the guest's own CPU stamped. */
static inline bool is_stamped_by_cpu(const struct event *event)
{
	return event->class->role == ROLE_EVENT && has_cpu(event);
}
