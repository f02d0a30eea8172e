/* "Did you mean": offer every candidate, then ask for the hint. */
#pragma once

#include <stddef.h>

struct suggestion {
	const char *typed;
	/* The rest starts as zero. */
	const char *best;
	size_t distance;
	char hint[160];
};

/* @candidate must outlive the suggestion. */
void suggestion_offer(struct suggestion *suggestion, const char *candidate);
/* "; did you mean \"print\"?", or @otherwise if nothing was near. */
const char *suggestion_hint(struct suggestion *suggestion, const char *otherwise);
