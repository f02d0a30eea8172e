#include "align/sightings.h"

enum {
	MAX_SIGHTINGS = 128 * 1024
};

bool sightings_would_keep(const struct sightings *sightings, uint64_t key)
{
	return (unsigned)__builtin_clzll(key_mix(key, MAX_SIGHTINGS) | 1) >= sightings->halvings;
}

static int compare_sightings(const void *a, const void *b)
{
	const struct align_sighting *one = a, *other = b;

	return three_way(one->key, other->key) ?: three_way(one->time, other->time);
}

static void thin_out(struct sightings *sightings)
{
	struct align_sighting *items = sightings->all.items;
	size_t kept = 0, limit = sightings->kept_per_key;

	vector_for_each(sighting, &sightings->all)
		if (sightings_would_keep(sightings, sighting->key) &&
		    !(limit && kept >= limit && items[kept - limit].key == sighting->key))
			items[kept++] = *sighting;
	sightings->all.count = kept;
}

void sightings_finish(struct sightings *sightings)
{
	vector_sort(&sightings->all, compare_sightings);
	thin_out(sightings);
}

void sightings_add(struct sightings *sightings, struct align_sighting sighting)
{
	if (!sightings_would_keep(sightings, sighting.key))
		return;
	vector_push(&sightings->all, sighting);
	if (sightings->all.count < MAX_SIGHTINGS)
		return;
	for (sightings_finish(sightings); sightings->all.count > MAX_SIGHTINGS * 3 / 5;) {
		sightings->halvings++;
		thin_out(sightings);
	}
}

void sightings_free(struct sightings *sightings)
{
	vector_free(&sightings->all);
}

static size_t count_key(const struct align_sighting *from, const struct align_sighting *end)
{
	const struct align_sighting *at = from;

	while (at < end && at->key == from->key)
		at++;
	return at - from;
}

bool sightings_meet(const struct sightings *first, const struct sightings *second,
		    struct meeting *meeting)
{
	if (!first->all.count || !second->all.count)
		return false;
	const struct align_sighting *one =
		(meeting->first ?: first->all.items) + meeting->first_count;
	const struct align_sighting *other =
		(meeting->second ?: second->all.items) + meeting->second_count;
	const struct align_sighting *one_end = first->all.items + first->all.count;
	const struct align_sighting *other_end = second->all.items + second->all.count;

	while (one < one_end && other < other_end) {
		if (one->key < other->key) {
			one++;
		} else if (one->key > other->key) {
			other++;
		} else {
			*meeting = (struct meeting){ one, other, count_key(one, one_end),
						     count_key(other, other_end) };
			return true;
		}
	}
	return false;
}
