#include "query/window.h"

#include "base/dates.h"

static struct error *parse_calendar_time(struct timeline *timeline, const char *text, int64_t *time)
{
	const struct source_clock *clock = timeline_clock(timeline);
	struct time_range range = timeline_range(timeline);
	int64_t near = range_is_empty(range) ? 0
		       : timeline->live	     ? range.begin
					     : range.begin / 2 + range.end / 2;

	if (!parse_date(text, NULL, time) &&
	    !parse_time_of_day(text, add_saturating(near, clock->date_offset), time))
		return error_usage("\"%s\" is not a time; write seconds (93.8130), +1.5s from the "
				   "start, -2ms from the end, 12:30:01.5 or 2026-03-01T12:30:01",
				   text);
	if (!clock->has_date)
		return error_usage("the clock of %s has no date, so \"%s\" is not on it; write "
				   "seconds, +1.5s from the start or -2ms from the end",
				   timeline->traces.items[0].source->path, text);
	*time = subtract_saturating(*time, clock->date_offset);
	return NULL;
}

/* Seconds on the timeline, "+1.5s" from its first event, "-2ms" from its last, or a date. */
static struct error *parse_timeline_time(struct timeline *timeline, const char *text, int64_t *time)
{
	/* Times are often pasted from printed lines, brackets and all. */
	AUTO_FREE char *bare = xstrdup(text + strspn(text, "[ "));
	int64_t duration;

	*strchrnul(bare, ']') = '\0';
	if (*bare == '+' || *bare == '-') {
		if (!parse_duration(bare + 1, &duration) &&
		    (*bare == '-' || !parse_seconds(bare + 1, &duration)))
			return parse_seconds(bare, time)
				       ? NULL
				       : error_usage(
						 "\"%s\" is not a duration, such as 1.5s or 20us",
						 text);
		struct time_range range = timeline_range(timeline);

		if (*bare == '-' && timeline->live)
			return error_usage(
				"\"%s\" counts from the end, which a live source does not have; keep it with --save",
				text);
		*time = *bare == '+' ? add_saturating(range.begin, duration)
				     : subtract_saturating(range.end, duration);
		return NULL;
	}
	if (parse_seconds(bare, time) || parse_duration(bare, time))
		return NULL;
	return parse_calendar_time(timeline, bare, time);
}

static void warn_if_outside(struct timeline *timeline, struct time_range window)
{
	struct time_range range = timeline_range(timeline);
	char first[UNIT_TEXT_SIZE], last[UNIT_TEXT_SIZE];

	if (!range_is_empty(range) && range_is_empty(range_intersection(range, window)))
		timeline_note(
			timeline, NOTE_WARNING,
			"the window is outside the trace, which runs from %s to %s; +1s counts "
			"from its start, and -1s from its end",
			format_seconds(first, range.begin), format_seconds(last, range.end));
}

struct error *window_resolve(struct timeline *timeline, const struct window_options *options,
			     struct time_range *window)
{
	int64_t length;

	*window = ALL_TIME;
	if (!options->begin && !options->end && !options->length)
		return NULL;
	if (options->begin)
		TRY(error_prefix(parse_timeline_time(timeline, options->begin, &window->begin),
				 "--begin"));
	if (options->end)
		TRY(error_prefix(parse_timeline_time(timeline, options->end, &window->end),
				 "--end"));
	if (options->length) {
		if (options->end)
			return error_usage("--for and --end both say where the window ends");
		if (!parse_duration(options->length, &length) || length < 0)
			return error_usage("--for: \"%s\" is not a duration, such as 1.5s or 20us",
					   options->length);
		window->end = add_saturating(
			options->begin ? window->begin : timeline_range(timeline).begin, length);
	}
	if (range_is_empty(*window) && !range_is_empty(timeline_range(timeline)))
		return error_usage("the window ends before it begins");
	warn_if_outside(timeline, *window);
	return NULL;
}
