#include "query/losses.h"

#include <inttypes.h>

enum {
	MAX_DAMAGE_NOTES = 10 /* A wrecked file could otherwise fill the screen. */
};

/* One damaged place may be a gap on each CPU, and they share one message. */
static size_t count_damage_notes(const struct timeline *timeline)
{
	size_t count = 0;

	vector_for_each(note, &timeline->notes)
		count += note->level == NOTE_DAMAGE;
	return count;
}

bool count_losses(struct losses *losses, struct timeline *timeline, const struct event *event,
		  struct time_range window)
{
	struct gap gap = event_gap(event);
	bool touches = event->time <= window.end && gap.end >= window.begin;

	if (event->class->role == ROLE_DAMAGE) {
		const char *message = (const char *)event->data + sizeof(gap);

		if (++losses->damaged_places <= MAX_DAMAGE_NOTES ||
		    count_damage_notes(timeline) < MAX_DAMAGE_NOTES)
			timeline_note(timeline, NOTE_DAMAGE, "%.*s",
				      (int)(event->size - sizeof(gap)), message);
		else
			timeline_note(timeline, NOTE_DAMAGE,
				      "%s: further damage is not listed; weft print --internal -e "
				      "weft:damage shows it all",
				      event->class->source->path);
	} else if (touches) {
		losses->gaps++;
		losses->uncounted_gaps += !gap.events && !gap.packets;
		losses->events += gap.events;
		losses->packets += gap.packets;
	}
	return touches;
}

static void add_amount(struct buffer *out, const char *separator, uint64_t count, const char *what)
{
	if (count)
		buffer_printf(out, "%s%" PRIu64 " %s%s", out->size ? separator : "", count, what,
			      count > 1 ? "s" : "");
}

char *describe_losses(const struct losses *losses)
{
	struct buffer text = { 0 };

	if (!losses->gaps)
		return NULL;
	add_amount(&text, "", losses->events, "event");
	add_amount(&text, " and ", losses->packets, "whole packet");
	if (losses->uncounted_gaps)
		buffer_add_text(&text, text.size ? " or more" : "an unknown number of events");
	add_amount(&text, ", in ", losses->gaps, "gap");
	return buffer_text(&text);
}
