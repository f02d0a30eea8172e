#include "open/thinning.h"

struct thinned_source {
	struct map kept_tids, kept_cpus, refused_cpus;
	bool is_thinned;
	struct map left_tids; /* The threads that lost an event after they had kept one. */
	bool has_returns;     /* One of those kept a later event again. */
	bool loses_switches;
	/* As they were before the marks. */
	enum coverage coverage;
	__typeof__(((struct source *)NULL)->recorded_cpus) recorded_cpus;
	bool has_own_cpus;
	size_t note_count;
};

struct thinning {
	struct query *query;
	struct thinned_source *sources; /* By trace. */
	bool *is_thinned, *is_marked;	/* By slot. */
};

struct thinning *thinning_create(struct query *query)
{
	const struct timeline *timeline = query->timeline;
	struct thinning *thinning = xmalloc(sizeof(*thinning));

	*thinning = (struct thinning){ query,
				       xcalloc(timeline->traces.count, sizeof(*thinning->sources)),
				       xcalloc(timeline->slots.count, sizeof(bool)),
				       xcalloc(timeline->slots.count, sizeof(bool)) };
	vector_for_each(trace, &timeline->traces)
		thinning->sources[trace->index] =
			(struct thinned_source){ .coverage = trace->source->coverage,
						 .note_count = trace->source->notes.count };
	return thinning;
}

static struct thinned_source *source_of(struct thinning *thinning, const struct event *event)
{
	return &thinning->sources[event_trace(thinning->query->timeline, event)->index];
}

/* Xen's vCPUs have no thread ids. */
static uint64_t thread_key(const struct event *event)
{
	return event->tid != NO_ID
		       ? (uint32_t)event->tid
		       : 1ULL << 63 | (uint64_t)(uint16_t)event->vm << 32 | (uint32_t)event->vcpu;
}

static void note_kept(struct thinning *thinning, const struct event *event)
{
	struct thinned_source *source = source_of(thinning, event);

	if (event->class->role != ROLE_EVENT)
		return;
	source->has_returns |= !!map_get(&source->left_tids, thread_key(event));
	map_put(&source->kept_tids, thread_key(event), source);
	map_put(&source->kept_cpus, (uint32_t)event->cpu, source);
}

static void note_refused(struct thinning *thinning, const struct event *event)
{
	struct thinned_source *source = source_of(thinning, event);

	source->is_thinned = thinning->is_thinned[event->class->slot] = true;
	if (event->class->role != ROLE_EVENT)
		return;
	if (map_get(&source->kept_tids, thread_key(event)))
		map_put(&source->left_tids, thread_key(event), source);
	source->loses_switches |=
		event_binding(thinning->query->vocabulary, event)->kind == KIND_SWITCH;
	map_put(&source->refused_cpus, (uint32_t)event->cpu, source);
}

void thinning_note(void *thinning, const struct event *event, bool is_kept)
{
	if (is_kept)
		note_kept(thinning, event);
	else
		note_refused(thinning, event);
}

/* A source's unreported gaps show in the switches of all threads, and would not in the merge. */
static bool keeps_threads_unbroken(const struct thinned_source *thinned, const struct trace *trace)
{
	const struct source_survey *survey = trace->survey;

	if (thinned->has_returns || trace->source->recorded_cpus.count)
		return false;
	if (!survey || !survey->follows_some_tasks)
		return !survey || (!survey->found_gaps && survey->missing_cpu == NO_ID);
	map_for_each(entry, &thinned->kept_tids)
		if (!map_get(&survey->followed, entry->key))
			return false;
	return true;
}

static bool keeps_whole_cpus(const struct thinned_source *thinned)
{
	map_for_each(entry, &thinned->kept_cpus)
		if (entry->key >= MAX_CPUS || map_get(&thinned->refused_cpus, entry->key))
			return false;
	return thinned->kept_cpus.count;
}

static void mark_cpus(struct thinned_source *thinned, struct source *source)
{
	size_t count = max((size_t)source->cpu_count, source->recorded_cpus.count);

	map_for_each(entry, &thinned->kept_cpus)
		count = max(count, (size_t)entry->key + 1);
	thinned->recorded_cpus = source->recorded_cpus;
	thinned->has_own_cpus = true;
	memset(&source->recorded_cpus, 0, sizeof(source->recorded_cpus));
	for (size_t cpu = 0; cpu < count; cpu++)
		vector_push(&source->recorded_cpus, map_get(&thinned->kept_cpus, cpu) != NULL);
}

static void mark_classes(struct thinning *thinning, struct source *source)
{
	vector_for_each(class, &source->classes) {
		uint32_t slot = (*class)->slot;

		thinning->is_marked[slot] = thinning->is_thinned[slot] && !(*class)->is_filtered;
		(*class)->is_filtered |= thinning->is_marked[slot];
	}
}

void thinning_mark_sources(struct thinning *thinning)
{
	struct timeline *timeline = thinning->query->timeline;

	model_survey(timeline, thinning->query->vocabulary);
	vector_for_each(trace, &timeline->traces) {
		struct thinned_source *thinned = &thinning->sources[trace->index];
		struct source *source = timeline->sources.items[trace->index];

		if (!thinned->is_thinned)
			continue;
		source_note(source, NOTE_WARNING,
			    "%s: merged through a filter, so it lacks some events", source->path);
		if (keeps_threads_unbroken(thinned, trace)) {
			source->coverage = COVERAGE_TASKS;
			/* One that renames itself out of the filter would seem to run on. */
			if (thinned->left_tids.count)
				mark_classes(thinning, source);
		} else if (keeps_whole_cpus(thinned)) {
			mark_cpus(thinned, source);
		} else {
			mark_classes(thinning, source);
			if (thinned->loses_switches)
				source->coverage = COVERAGE_UNKNOWN;
		}
	}
}

void thinning_destroy(struct thinning *thinning)
{
	if (!thinning)
		return;
	const struct timeline *timeline = thinning->query->timeline;

	for (size_t i = 0; i < timeline->sources.count; i++) {
		struct thinned_source *thinned = &thinning->sources[i];
		struct source *source = timeline->sources.items[i];

		source->coverage = thinned->coverage;
		source->notes.count = thinned->note_count;
		if (thinned->has_own_cpus) {
			vector_free(&source->recorded_cpus);
			source->recorded_cpus = thinned->recorded_cpus;
		}
		vector_for_each(class, &source->classes)
			(*class)->is_filtered &= !thinning->is_marked[(*class)->slot];
		map_free(&thinned->kept_tids);
		map_free(&thinned->left_tids);
		map_free(&thinned->kept_cpus);
		map_free(&thinned->refused_cpus);
	}
	free(thinning->sources);
	free(thinning->is_thinned);
	free(thinning->is_marked);
	free(thinning);
}
