/*
 * The times of a source's events, each under a key, to be matched with those of another source.
 *
 * Memory is bounded by sampling. The sample is chosen by key, so two sources keep the same ones.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/vector.h"

struct keyed_time {
	uint64_t key;
	int64_t time;
	int64_t previous_time; /* Of the event before it. Only events.c uses this. */
};

struct keyed_times {
	VECTOR(struct keyed_time) all;
	size_t kept_per_key; /* The earliest are kept. 0 for all. */
	unsigned halvings;   /* One key in 2^halvings is in the sample. */
};

void keyed_times_add(struct keyed_times *times, struct keyed_time item);
/* Sorts by key and time. Call it after the last has been added. */
void keyed_times_finish(struct keyed_times *times);
bool keyed_times_would_keep(const struct keyed_times *times, uint64_t key);

/* The times that one key has in each of two sources, earliest first. It starts zeroed. */
struct common_key {
	const struct keyed_time *first, *second;
	size_t first_count, second_count;
};

/* Moves on to the next key that both have. */
bool next_common_key(const struct keyed_times *first, const struct keyed_times *second,
		     struct common_key *common_key);

static inline uint64_t key_mix(uint64_t key, uint64_t value)
{
	key = (key ^ value) * 0x9e3779b97f4a7c15;
	return (key ^ key >> 29) * 0xbf58476d1ce4e5b9 + 1;
}
