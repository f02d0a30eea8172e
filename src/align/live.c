/* Relating a live source, of which nothing can be read beforehand. */
#include "align/machines.h"
#include "align/shared_clock.h"

const char *find_source_setting(const string_list *settings, const char *path, bool accepts_plain)
{
	const char *named = NULL, *plain = NULL;

	vector_for_each(setting, settings) {
		const char *equals = strrchr(*setting, '=');

		if (!equals) {
			plain = accepts_plain ? *setting : NULL;
			continue;
		}

		AUTO_FREE char *name = xasprintf("%.*s", (int)(equals - *setting), *setting);

		if (path_ends_with(path, name))
			named = equals + 1;
	}
	return named ?: plain;
}

static struct machine *find_machine(struct timeline *timeline, const struct trace *trace,
				    const char *given)
{
	const char *name = given ?: trace->source->machine;
	const char *unique = name;

	for (const struct trace *other = timeline->traces.items; other < trace; other++) {
		bool have_boot_ids = trace->source->boot_id && other->source->boot_id;

		if (have_boot_ids && !given
			    ? are_equal(trace->source->boot_id, other->source->boot_id)
			    : are_equal(name, other->machine->name))
			return other->machine;
		if (are_equal(name, other->machine->name))
			unique = arena_printf(&timeline->arena, "%s-%u", name, trace->index + 1);
	}
	if (!unique && trace->index)
		unique = trace->source->path;
	return timeline_add_machine(timeline, unique);
}

static struct error *choose_rate(struct trace *trace, const struct align_options *options)
{
	const char *typed = find_source_setting(&options->rates, trace->source->path, true);
	uint64_t hz = trace->hz;

	if (!trace->source->clock.counts_cycles)
		return NULL;
	if (typed && !parse_rate(typed, &hz))
		return error_usage("--hz: \"%s\" is not a rate, such as 2.4G", typed);
	if (!hz)
		return error_new("%s: its clock counts cycles; give their rate with --hz",
				 trace->source->path);
	trace_set_rate(trace, hz);
	return NULL;
}

static void relate(struct trace *trace, const struct trace *peer, const char *method, int64_t shift,
		   int64_t error_ns)
{
	trace->alignment = (struct alignment){
		.method = method,
		.peer = peer->source->path,
		.offset_ns = shift,
		.error_ns = error_ns,
	};
	if (shift)
		clock_map_add(&trace->map, 0, shift, 1, 1);
}

static bool share_clock(const struct trace *a, const struct trace *b)
{
	enum clock_kind kind = a->source->clock.kind;

	return a->machine == b->machine && kind == b->source->clock.kind &&
	       kind != CLOCK_KIND_NONE && kind != CLOCK_KIND_UNKNOWN && kind != CLOCK_KIND_LOG;
}

static struct error *choose_map(struct timeline *timeline, struct trace *trace,
				const struct align_options *options)
{
	const char *typed = find_source_setting(&options->offsets, trace->source->path, false);
	const struct trace *first = timeline->traces.items, *dated = NULL;
	int64_t offset = 0;

	if (typed && !parse_duration(typed, &offset))
		return error_usage("--offset: \"%s\" is not a duration, such as 62.5s, -20us or 0",
				   typed);
	/* Which of several hosts answers first is chance, so even the first may be moved. */
	if (typed || trace == first) {
		relate(trace, first, typed ? "offset" : "timeline", offset, 0);
		return NULL;
	}
	for (const struct trace *other = first; other < trace; other++) {
		if (share_clock(trace, other)) {
			offset = subtract_saturating(trace_origin(other), trace_origin(trace));
			relate(trace, other, "clock",
			       add_saturating(offset, other->alignment.offset_ns),
			       other->alignment.error_ns);
			return NULL;
		}
		if (!dated && other->source->clock.has_date)
			dated = other;
	}
	if (!dated || !trace->source->clock.has_date)
		return error_new(
			"cannot put %s on the clock of %s: they share no clock or date. Give --offset %s=DURATION (0 for a shared clock)",
			trace->source->path, first->source->path, trace->source->path);
	offset = subtract_saturating(trace->source->clock.date_offset,
				     dated->source->clock.date_offset);
	/* The first source's clock is the timeline's, whatever the user has added to its times. */
	if (dated != first)
		offset = add_saturating(offset, dated->alignment.offset_ns);
	relate(trace, dated, "wall", offset, UNKNOWN_ERROR);
	timeline_note(
		timeline, NOTE_WARNING,
		"live sources of different clocks are placed by their dates alone, with an unknown error, so an effect may come before its cause; --offset can do better, and so can reading what --save keeps");
	return NULL;
}

struct error *align_live_trace(struct timeline *timeline, struct trace *trace,
			       const struct align_options *options)
{
	size_t machines = timeline->machines.count;

	TRY(choose_rate(trace, options));
	trace->machine =
		find_machine(timeline, trace,
			     find_source_setting(&options->machines, trace->source->path, false));
	struct error *error = choose_map(timeline, trace, options);

	if (error)
		timeline->machines.count = machines;
	return error;
}
