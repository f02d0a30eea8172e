/* Searching all offsets, with a few samples of the host's longest absences. */
#pragma once

#include "align/guest/follow.h"

/* From worst to best. */
enum guest_verdict {
	VERDICT_NO_FIT,
	VERDICT_THIN,
	VERDICT_RIVAL,
	VERDICT_FOUND,
};

struct guest_finding {
	enum guest_verdict verdict;
	struct guest_match best;
	int64_t rival_distance; /* 0 if there were too many to follow. */
};

/* It takes this many witnesses to believe an offset that nothing else vouches for. */
#define ENOUGH_WITNESSES 16

static inline bool is_convincing(const struct guest_match *match)
{
	return match->witnesses >= ENOUGH_WITNESSES * (match->violations + 1);
}

struct guest_finding search_offset(struct guest_pairing *pairing);
