/*
 * When a source saw each of some keys, for matching with what another source saw.
 *
 * Memory is bounded by sampling. The sample is chosen by key, so two sources keep the same ones.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/vector.h"

struct align_sighting {
	uint64_t key;
	int64_t time;
	int64_t earlier; /* The time of what came before it, for those who need that. */
};

struct sightings {
	VECTOR(struct align_sighting) all;
	size_t kept_per_key; /* The earliest are kept. 0 for all. */
	unsigned halvings;   /* One key in 2^halvings is in the sample. */
};

void sightings_add(struct sightings *sightings, struct align_sighting sighting);
/* After the last has been added. */
void sightings_finish(struct sightings *sightings);
void sightings_free(struct sightings *sightings);
bool sightings_would_keep(const struct sightings *sightings, uint64_t key);

/* The sightings of one key on either side, earliest first. It starts zeroed. */
struct meeting {
	const struct align_sighting *first, *second;
	size_t first_count, second_count;
};

/* Moves on to the next key that both have. */
bool sightings_meet(const struct sightings *first, const struct sightings *second,
		    struct meeting *meeting);

static inline uint64_t key_mix(uint64_t key, uint64_t value)
{
	key = (key ^ value) * 0x9e3779b97f4a7c15;
	return (key ^ key >> 29) * 0xbf58476d1ce4e5b9 + 1;
}
