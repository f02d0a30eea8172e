#include "query/loss_totals.h"

#include <inttypes.h>

void add_up_losses(const struct query *query, struct loss_totals *totals)
{
	for (size_t i = 0; i < query->timeline->traces.count; i++) {
		const struct losses *losses = &query->losses[i];

		totals->events = saturate((__int128)totals->events + losses->events);
		totals->gaps =
			saturate((__int128)totals->gaps + losses->gaps + losses->damaged_places);
	}
}

void note_losses(const struct query *query)
{
	vector_for_each(trace, &query->timeline->traces) {
		const struct losses *losses = &query->losses[trace->index];
		AUTO_FREE char *lost = describe_losses(losses);

		if (lost)
			timeline_note(query->timeline, NOTE_WARNING, "%s: the tracer lost %s",
				      trace->source->path, lost);
		if (losses->late_events && query->timeline->live)
			timeline_note(
				query->timeline, NOTE_WARNING,
				"%s: %" PRIu64
				" events came after later ones had been merged, and keep their times; see --max-delay",
				trace->source->path, losses->late_events);
		else if (losses->late_events)
			timeline_note(query->timeline, NOTE_WARNING,
				      "%s: time steps back: %" PRIu64
				      " events are stamped earlier than one "
				      "before them, and keep their places and times",
				      trace->source->path, losses->late_events);
	}
}
