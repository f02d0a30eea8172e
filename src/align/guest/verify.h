/* Checks every event of a guest against every exit of its threads. */
#pragma once

#include "align/guest/follow.h"

struct verification {
	struct bounds bounds; /* On the guest's clock. */
	uint64_t checked;     /* Events that the host's recording covers. */
	uint64_t violated;    /* Those that no offset within reach puts in guest mode. */
	/* The exits that hold those events. A hole in the host's recording makes just one. */
	uint64_t violated_exits;
};

/* The guest's CPUs have their threads, and @start is right. Free the bounds. */
struct verification verify_guest(const struct clock_graph *graph,
				 const struct guest_pairing *pairing, struct guess start);
