#include "align/align.h"

#define XEN_USUAL_HZ 2400000000

struct error *align_timeline(struct timeline *timeline, const struct vocabulary *vocabulary,
			     const struct align_options *options)
{
	uint64_t hz = 0;

	vector_for_each(rate, &options->rates)
		if (!parse_rate(*rate, &hz))
			return error_usage("--hz: \"%s\" is not a rate", *rate);
	timeline_add_machine(timeline, timeline->tracks.items[0].source->machine);
	vector_for_each(track, &timeline->tracks) {
		if (track->source->clock.counts_cycles)
			track_set_rate(track, hz ?: track->source->clock.hz ?: XEN_USUAL_HZ);
		track->machine = timeline->machines.items[0];
		track->machine->is_xen = !strcmp(track->source->format, "xen");
		track->alignment.method = track->index ? "clock" : "timeline";
		clock_map_add(&track->map, track->source->clock.origin,
			      timeline_clock(timeline)->origin, 1, 1);
	}
	return NULL;
}
