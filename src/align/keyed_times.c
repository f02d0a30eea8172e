#include "align/keyed_times.h"

enum {
	MAX_TIMES = 128 * 1024
};

bool keyed_times_would_keep(const struct keyed_times *times, uint64_t key)
{
	return (unsigned)__builtin_clzll(key_mix(key, MAX_TIMES) | 1) >= times->halvings;
}

static int by_key_and_time(const void *a, const void *b)
{
	const struct keyed_time *one = a, *other = b;

	return three_way(one->key, other->key) ?: three_way(one->time, other->time);
}

static void thin_out(struct keyed_times *times)
{
	struct keyed_time *items = times->all.items;
	size_t kept = 0, limit = times->kept_per_key;

	vector_for_each(item, &times->all)
		if (keyed_times_would_keep(times, item->key) &&
		    !(limit && kept >= limit && items[kept - limit].key == item->key))
			items[kept++] = *item;
	times->all.count = kept;
}

void keyed_times_finish(struct keyed_times *times)
{
	vector_sort(&times->all, by_key_and_time);
	thin_out(times);
}

void keyed_times_add(struct keyed_times *times, struct keyed_time item)
{
	if (!keyed_times_would_keep(times, item.key))
		return;
	vector_push(&times->all, item);
	if (times->all.count < MAX_TIMES)
		return;
	for (keyed_times_finish(times); times->all.count > MAX_TIMES * 3 / 5;) {
		times->halvings++;
		thin_out(times);
	}
}

static size_t count_key(const struct keyed_time *from, const struct keyed_time *end)
{
	const struct keyed_time *at = from;

	while (at < end && at->key == from->key)
		at++;
	return at - from;
}

bool next_common_key(const struct keyed_times *first, const struct keyed_times *second,
		     struct common_key *common_key)
{
	if (!first->all.count || !second->all.count)
		return false;
	const struct keyed_time *one =
		(common_key->first ?: first->all.items) + common_key->first_count;
	const struct keyed_time *other =
		(common_key->second ?: second->all.items) + common_key->second_count;
	const struct keyed_time *one_end = first->all.items + first->all.count;
	const struct keyed_time *other_end = second->all.items + second->all.count;

	while (one < one_end && other < other_end) {
		if (one->key < other->key) {
			one++;
		} else if (one->key > other->key) {
			other++;
		} else {
			*common_key = (struct common_key){ one, other, count_key(one, one_end),
							   count_key(other, other_end) };
			return true;
		}
	}
	return false;
}
