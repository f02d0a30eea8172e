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

/* How far past its start a segment applies with no new search and no check for overflow. */
static uint64_t fast_path_length(const struct clock_map *map, const struct clock_segment *segment)
{
	int64_t end = segment == vector_last(&map->segments) ? TIME_MAX : segment[1].from;
	uint64_t room = (uint64_t)TIME_MAX - max(segment->to, 0);

	if (!segment->shift || segment->shift >= 64 || segment->multiplier <= 0)
		return 0;
	return min((uint64_t)subtract_saturating(end, segment->from),
		   room / (((uint64_t)segment->multiplier >> segment->shift) + 1));
}

/*
 * Stops at the first event that is a gap, or is @length or more into the segment, and returns it.
 */
static struct event *apply_fast_path(struct clock_segment segment, uint64_t length,
				     struct event *event, const struct event *end)
{
	for (; event < end; event++) {
		uint64_t since = (uint64_t)event->time - segment.from;

		if (unlikely(since >= length || event_is_gap(event)))
			break;
		unsigned __int128 product = (unsigned __int128)since * (uint64_t)segment.multiplier;

		event->time = segment.to + (int64_t)(product >> (segment.shift & 63));
	}
	return event;
}

void clock_map_apply_to_events(const struct clock_map *map, struct event *events, size_t count)
{
	if (!map->segments.count)
		return;
	for (struct event *event = events, *end = events + count; event < end;) {
		const struct clock_segment *segment = segment_at(map, event->time);

		event->time = clock_segment_apply(segment, event->time);
		/* A gap's payload is in the batch's own memory, not in a chunk of the file. */
		if (unlikely(event_is_gap(event)))
			store64((uint8_t *)event->data + offsetof(struct gap, end),
				clock_map_apply(map, event_gap(event).end), false);
		event = apply_fast_path(*segment, fast_path_length(map, segment), event + 1, end);
	}
}
