#include "timeline/clock_map.h"

#include "event/event.h"

void clock_map_add(struct clock_map *map, int64_t from, int64_t to, uint64_t rise, uint64_t run)
{
	/* As many bits of the slope as a signed word holds. */
	int shift = 61 + __builtin_clzll(rise) - __builtin_clzll(run);

	shift = max(shift, 0);
	/* Rounded up, so that a time that divides evenly comes out exact. */
	unsigned __int128 multiplier = (((unsigned __int128)rise << shift) + run - 1) / run;

	vector_push(&map->segments,
		    (struct clock_segment){ from, to, saturate((__int128)multiplier), shift });
}

void clock_map_free(struct clock_map *map)
{
	vector_free(&map->segments);
}

static const struct clock_segment *segment_at(const struct clock_map *map, int64_t time)
{
	const struct clock_segment *segment = map->segments.items;

	for (size_t count = map->segments.count; count > 1; count -= count / 2)
		if (segment[count / 2].from <= time)
			segment += count / 2;
	return segment;
}

int64_t clock_map_apply(const struct clock_map *map, int64_t time)
{
	if (!map->segments.count || time == TIME_MIN || time == TIME_MAX)
		return time;
	return clock_segment_apply(segment_at(map, time), time);
}

int64_t clock_map_invert(const struct clock_map *map, int64_t time)
{
	int64_t low = TIME_MIN, high = TIME_MAX;

	if (!map->segments.count || time == TIME_MIN || time == TIME_MAX)
		return time;
	while (low < high) {
		int64_t middle = (int64_t)(((__int128)low + high) >> 1);

		if (clock_map_apply(map, middle) < time)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

void clock_map_apply_to_events(const struct clock_map *map, struct event *events, size_t count)
{
	if (!map->segments.count)
		return;
	for (struct event *event = events; event < events + count; event++) {
		event->time = clock_segment_apply(segment_at(map, event->time), event->time);
		/* A gap's payload is in the batch's own memory, not in a chunk of the file. */
		if (unlikely(event_is_gap(event)))
			store64((uint8_t *)event->data + offsetof(struct gap, end),
				clock_map_apply(map, event_gap(event).end), false);
	}
}
