/* Searches all offsets, with a few samples of the host's longest exits. See guest.c. */
#pragma once

#include "align/guest/follow.h"

/* From worst to best. */
enum guest_verdict {
	VERDICT_NO_FIT,
	VERDICT_FEW_HITS,
	VERDICT_AMBIGUOUS,
	VERDICT_FOUND,
};

struct guest_finding {
	enum guest_verdict verdict;
	struct guest_match best;
	int64_t rival_distance; /* To another offset that fits; 0 if too many do. */
};

/* An offset needs this many hits, and as many again for each violation. */
#define ENOUGH_HITS 16

static inline bool is_convincing(const struct guest_match *match)
{
	return match->hits >= ENOUGH_HITS * (match->violations + 1);
}

struct guest_finding search_offset(struct guest_pairing *pairing);
