#include "timeline/timeline.h"

#include "base/suggest.h"
#include "symbols/symbols.h"
#include "timeline/live.h"

static int64_t to_own_time(const void *track, int64_t time)
{
	return track_from_timeline(track, time);
}

static int64_t from_own_time(const void *track, int64_t own_time)
{
	return track_to_timeline(track, own_time);
}

void track_lend_clock(const struct track *track)
{
	if (track->source->symbols)
		symbols_set_clock(track->source->symbols,
				  (struct symbol_clock){ to_own_time, from_own_time, track });
}

struct track *timeline_add_track(struct timeline *timeline, const struct source *source)
{
	struct track *track = vector_add(&timeline->tracks);

	track->source = source;
	track->index = timeline->tracks.count - 1;
	if (source->clock.counts_cycles && source->clock.hz)
		track_set_rate(track, source->clock.hz);
	return track;
}

void timeline_add_slot(struct timeline *timeline, const struct track *track,
		       struct event_class *class)
{
	class->slot = timeline->slots.count;
	vector_push(&timeline->slots, (struct slot){ class, track });
}

struct timeline *timeline_create(source_list *sources, struct pool *pool)
{
	struct timeline *timeline = xcalloc(1, sizeof(*timeline));

	timeline->pool = pool;
	timeline->sources = *sources;
	*sources = (source_list){ 0 };
	vector_for_each(source, &timeline->sources)
		timeline_add_track(timeline, *source);
	vector_for_each(track, &timeline->tracks) {
		track_lend_clock(track);
		track->first_slot = timeline->slots.count;
		vector_for_each(class, &track->source->classes)
			timeline_add_slot(timeline, track, *class);
	}
	return timeline;
}

void survey_destroy(struct source_survey *survey)
{
	if (!survey)
		return;
	survey_destroy(survey->older);
	vector_free(&survey->gaps);
	vector_free(&survey->last_events);
	map_free(&survey->followed);
	map_free(&survey->roamers);
	free(survey);
}

void timeline_destroy(struct timeline *timeline)
{
	if (!timeline)
		return;
	vector_for_each(track, &timeline->tracks) {
		clock_map_free(&track->rate);
		clock_map_free(&track->map);
		vector_free(&track->last_gaps);
		vector_free(&track->cpu_starts);
		survey_destroy(track->survey);
	}
	vector_for_each(source, &timeline->sources)
		source_destroy(*source);
	live_destroy(timeline->live);
	vector_free(&timeline->sources);
	vector_free(&timeline->tracks);
	vector_free(&timeline->machines);
	vector_free(&timeline->slots);
	vector_free(&timeline->notes);
	arena_free(&timeline->arena);
	free(timeline);
}

struct machine *timeline_add_machine(struct timeline *timeline, const char *name)
{
	struct machine *machine = arena_new(&timeline->arena, struct machine, 1);

	machine->name = name ? arena_strdup(&timeline->arena, name) : NULL;
	machine->index = timeline->machines.count;
	machine->hosting.vm = NO_ID;
	vector_push(&timeline->machines, machine);
	return machine;
}

void timeline_note(struct timeline *timeline, enum note_level level, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	notes_add(&timeline->notes, &timeline->arena, level, format, arguments);
	va_end(arguments);
}

static size_t length_without_final_slashes(const char *path)
{
	size_t length = strlen(path);

	while (length > 1 && path[length - 1] == '/')
		length--;
	return length;
}

bool path_ends_with(const char *path, const char *tail)
{
	size_t length = length_without_final_slashes(path);
	size_t tail_length = length_without_final_slashes(tail);

	return tail_length <= length && !memcmp(path + length - tail_length, tail, tail_length) &&
	       (tail_length == length || path[length - tail_length - 1] == '/');
}

struct error *timeline_find_track(struct timeline *timeline, const char *name, struct track **found)
{
	struct suggestion suggestion = { name };
	const struct track *rival = NULL;

	*found = NULL;
	vector_for_each(track, &timeline->tracks) {
		const char *path = track->source->path;

		if (!strcmp(path, name)) {
			*found = track;
			return NULL;
		}
		suggestion_offer(&suggestion, path);
		suggestion_offer(&suggestion, basename(path));
		if (!path_ends_with(path, name))
			continue;
		if (!*found)
			*found = track;
		else if (strcmp((*found)->source->path, path) != 0)
			rival = track;
	}
	if (!*found)
		return error_usage("\"%s\" is none of the traces%s", name,
				   suggestion_hint(&suggestion, ""));
	if (rival)
		return error_usage("\"%s\" could be %s or %s; give more of its path", name,
				   (*found)->source->path, rival->source->path);
	return NULL;
}

void track_set_rate(struct track *track, uint64_t hz)
{
	track->hz = hz;
	clock_map_free(&track->rate);
	if (hz != NS_PER_SECOND)
		clock_map_add(&track->rate, 0, 0, NS_PER_SECOND, hz);
}

void track_set_live(struct timeline *timeline, struct track *track, int64_t begin)
{
	timeline->is_live = true;
	track->own_span.known = true;
	track->own_span.first = begin;
	track->own_span.last = TIME_MAX;
}
