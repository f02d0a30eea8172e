/* Checking every event of a guest against every exit of its threads. */
#pragma once

#include "align/fit.h"
#include "align/guest/follow.h"

struct verification {
	struct bounds bounds; /* On the guest's clock. */
	uint64_t checked;     /* Events that the host's recording covers. */
	uint64_t violated;    /* Those that no offset within reach puts in guest mode. */
	/* Those that the violated events lie in. A hole in the host's recording makes one, with
	 * many. */
	uint64_t false_absences;
};

/* The guest's CPUs have their threads, and @start is right. Free the bounds. */
struct verification verify_guest(const struct clock_graph *graph,
				 const struct guest_pairing *pairing, struct guess start);
