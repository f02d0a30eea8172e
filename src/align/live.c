/* Relating a live source, of which nothing can be read beforehand. */
#include "align/machines.h"

/* What follows "SOURCE=" in the last setting that names @track, or else the last that is bare. */
static const char *find_setting(const string_list *settings, const struct track *track,
				bool may_be_bare)
{
	const char *named = NULL, *bare = NULL;

	vector_for_each(setting, settings) {
		const char *equals = strrchr(*setting, '=');

		if (!equals) {
			bare = may_be_bare ? *setting : NULL;
			continue;
		}

		AUTO_FREE char *name = xasprintf("%.*s", (int)(equals - *setting), *setting);

		if (path_ends_with(track->source->path, name))
			named = equals + 1;
	}
	return named ?: bare;
}

static bool share_boot(const struct track *a, const struct track *b)
{
	return are_equal(a->source->boot_id, b->source->boot_id);
}

static struct machine *find_machine(struct timeline *timeline, const struct track *track,
				    const char *given)
{
	const char *name = given ?: track->source->machine;
	const char *unique = name;

	for (const struct track *other = timeline->tracks.items; other < track; other++) {
		bool have_boot_ids = track->source->boot_id && other->source->boot_id;

		if (have_boot_ids && !given ? share_boot(track, other)
					    : are_equal(name, other->machine->name))
			return other->machine;
		if (are_equal(name, other->machine->name))
			unique = arena_printf(&timeline->arena, "%s-%u", name, track->index + 1);
	}
	if (!unique && track->index)
		unique = track->source->path;
	return timeline_add_machine(timeline, unique);
}

static struct error *choose_rate(struct track *track, const struct align_options *options)
{
	const char *typed = find_setting(&options->rates, track, true);
	uint64_t hz = track->hz;

	if (!track->source->clock.counts_cycles)
		return NULL;
	if (typed && !parse_rate(typed, &hz))
		return error_usage("--hz: \"%s\" is not a rate, such as 2.4G", typed);
	if (!hz)
		return error_new("%s: its clock counts cycles; give their rate with --hz",
				 track->source->path);
	track_set_rate(track, hz);
	return NULL;
}

static void relate(struct track *track, const struct track *peer, const char *method, int64_t shift,
		   int64_t error_ns)
{

	track->alignment = (struct alignment){
		.method = method,
		.peer = peer->source->path,
		.offset_ns = shift,
		.error_ns = error_ns,
	};
	if (shift)
		clock_map_add(&track->map, 0, shift, 1, 1);
}

static int64_t origin(const struct track *track)
{
	return clock_map_apply(&track->rate, track->source->clock.origin);
}

static bool share_clock(const struct track *a, const struct track *b)
{
	enum clock_kind kind = a->source->clock.kind;

	return a->machine == b->machine && kind == b->source->clock.kind &&
	       kind != CLOCK_KIND_NONE && kind != CLOCK_KIND_UNKNOWN && kind != CLOCK_KIND_LOG;
}

static struct error *choose_map(struct timeline *timeline, struct track *track,
				const struct align_options *options)
{
	const char *typed = find_setting(&options->offsets, track, false);
	const struct track *first = timeline->tracks.items, *dated = NULL;
	int64_t offset = 0;

	if (typed && !parse_duration(typed, &offset))
		return error_usage("--offset: \"%s\" is not a duration, such as 62.5s, -20us or 0",
				   typed);
	/* Which of several hosts answers first is chance, so even the first may be moved. */
	if (typed || track == first) {
		relate(track, first, typed ? "offset" : "timeline", offset, 0);
		return NULL;
	}
	for (const struct track *other = first; other < track; other++) {
		if (share_clock(track, other)) {
			offset = subtract_saturating(origin(other), origin(track));
			relate(track, other, "clock",
			       add_saturating(offset, other->alignment.offset_ns),
			       other->alignment.error_ns);
			return NULL;
		}
		if (!dated && other->source->clock.has_date)
			dated = other;
	}
	if (!dated || !track->source->clock.has_date)
		return error_new(
			"cannot put %s on the clock of %s: they share no clock or date. Give --offset %s=DURATION (0 for a shared clock)",
			track->source->path, first->source->path, track->source->path);
	offset = subtract_saturating(track->source->clock.date_offset,
				     dated->source->clock.date_offset);
	/* The first source's clock is the timeline's, whatever the user has added to its times. */
	if (dated != first)
		offset = add_saturating(offset, dated->alignment.offset_ns);
	relate(track, dated, "wall", offset, UNKNOWN_ERROR);
	timeline_note(
		timeline, NOTE_WARNING,
		"live sources of different clocks are placed by their dates alone, with an unknown error, so an effect may come before its cause; --offset can do better, and so can reading what --save keeps");
	return NULL;
}

struct error *align_live_track(struct timeline *timeline, struct track *track,
			       const struct align_options *options)
{
	size_t machines = timeline->machines.count;

	TRY(choose_rate(track, options));
	track->machine =
		find_machine(timeline, track, find_setting(&options->machines, track, false));
	struct error *error = choose_map(timeline, track, options);

	if (error)
		timeline->machines.count = machines;
	return error;
}
