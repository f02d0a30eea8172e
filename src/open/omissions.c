#include "open/omissions.h"

#include "model/thread_info.h"

struct source_omissions {
	struct map kept_threads, kept_cpus, refused_cpus;
	bool is_incomplete;
	struct map left_threads; /* The threads that lost an event after they had kept one. */
	bool has_returns;	 /* One of those kept a later event again. */
	bool loses_switches;
	/* As they were before the marks. */
	enum coverage coverage;
	__typeof__(((struct source *)NULL)->recorded_cpus) recorded_cpus;
	bool has_own_cpus;
	size_t note_count;
};

struct omissions {
	struct query *query;
	struct source_omissions *sources; /* By trace. */
	bool *is_incomplete, *is_marked;  /* By slot. */
};

struct omissions *omissions_create(struct query *query)
{
	const struct timeline *timeline = query->timeline;
	struct omissions *omissions = xmalloc(sizeof(*omissions));

	*omissions =
		(struct omissions){ query,
				    xcalloc(timeline->traces.count, sizeof(*omissions->sources)),
				    xcalloc(timeline->slots.count, sizeof(bool)),
				    xcalloc(timeline->slots.count, sizeof(bool)) };
	vector_for_each(trace, &timeline->traces)
		omissions->sources[trace->index] =
			(struct source_omissions){ .coverage = trace->source->coverage,
						   .note_count = trace->source->notes.count };
	return omissions;
}

void omissions_note(void *context, const struct event *event, bool is_kept)
{
	struct omissions *omissions = context;
	const struct trace *trace = event_trace(omissions->query->timeline, event);
	struct source_omissions *source = &omissions->sources[trace->index];
	thread_id thread = make_thread_id(trace->machine, event->tid, event->vm, event->vcpu);

	if (!is_kept)
		source->is_incomplete = omissions->is_incomplete[event->class->slot] = true;
	if (event->class->role != ROLE_EVENT)
		return;
	map_put(is_kept ? &source->kept_cpus : &source->refused_cpus, (uint32_t)event->cpu, source);
	if (is_kept) {
		source->has_returns |= !!map_get(&source->left_threads, thread);
		map_put(&source->kept_threads, thread, source);
		return;
	}
	if (map_get(&source->kept_threads, thread))
		map_put(&source->left_threads, thread, source);
	source->loses_switches |=
		event_binding(omissions->query->vocabulary, event)->kind == KIND_SWITCH;
}

/*
 * Whether the kept threads have all their events. Gaps that a tracer did not report are found from
 * all threads' switches, so they could not be found in the output.
 */
static bool keeps_threads_unbroken(const struct source_omissions *omitted,
				   const struct trace *trace)
{
	const struct source_survey *survey = trace->survey;

	if (omitted->has_returns || trace->source->recorded_cpus.count)
		return false;
	if (!survey || !survey->follows_some_tasks)
		return !survey || (!survey->found_gaps && survey->missing_cpu == NO_ID);
	map_for_each(entry, &omitted->kept_threads)
		if (!map_get(&survey->followed, (uint32_t)thread_id_tid(entry->key)))
			return false;
	return true;
}

static bool keeps_whole_cpus(const struct source_omissions *omitted)
{
	map_for_each(entry, &omitted->kept_cpus)
		if (entry->key >= MAX_CPUS || map_get(&omitted->refused_cpus, entry->key))
			return false;
	return omitted->kept_cpus.count;
}

static void mark_cpus(struct source_omissions *omitted, struct source *source)
{
	size_t count = max((size_t)source->cpu_count, source->recorded_cpus.count);

	map_for_each(entry, &omitted->kept_cpus)
		count = max(count, (size_t)entry->key + 1);
	omitted->recorded_cpus = source->recorded_cpus;
	omitted->has_own_cpus = true;
	memset(&source->recorded_cpus, 0, sizeof(source->recorded_cpus));
	for (size_t cpu = 0; cpu < count; cpu++)
		vector_push(&source->recorded_cpus, map_get(&omitted->kept_cpus, cpu) != NULL);
}

static void mark_classes(struct omissions *omissions, struct source *source)
{
	vector_for_each(class, &source->classes) {
		uint32_t slot = (*class)->slot;

		omissions->is_marked[slot] =
			omissions->is_incomplete[slot] && !(*class)->is_filtered;
		(*class)->is_filtered |= omissions->is_marked[slot];
	}
}

void omissions_mark_sources(struct omissions *omissions)
{
	struct timeline *timeline = omissions->query->timeline;

	model_survey(timeline, omissions->query->vocabulary);
	vector_for_each(trace, &timeline->traces) {
		struct source_omissions *omitted = &omissions->sources[trace->index];
		struct source *source = timeline->sources.items[trace->index];

		if (!omitted->is_incomplete)
			continue;
		source_note(source, NOTE_WARNING,
			    "%s: merged through a filter, so it lacks some events", source->path);
		if (keeps_threads_unbroken(omitted, trace)) {
			source->coverage = COVERAGE_TASKS;
			/*
			 * A thread that is renamed out of the filter would otherwise seem to keep
			 * running.
			 */
			if (omitted->left_threads.count)
				mark_classes(omissions, source);
		} else if (keeps_whole_cpus(omitted)) {
			mark_cpus(omitted, source);
		} else {
			mark_classes(omissions, source);
			if (omitted->loses_switches)
				source->coverage = COVERAGE_UNKNOWN;
		}
	}
}

void omissions_destroy(struct omissions *omissions)
{
	if (!omissions)
		return;
	const struct timeline *timeline = omissions->query->timeline;

	for (size_t i = 0; i < timeline->sources.count; i++) {
		struct source_omissions *omitted = &omissions->sources[i];
		struct source *source = timeline->sources.items[i];

		source->coverage = omitted->coverage;
		source->notes.count = omitted->note_count;
		if (omitted->has_own_cpus) {
			vector_free(&source->recorded_cpus);
			source->recorded_cpus = omitted->recorded_cpus;
		}
		vector_for_each(class, &source->classes)
			(*class)->is_filtered &= !omissions->is_marked[(*class)->slot];
		map_free(&omitted->kept_threads);
		map_free(&omitted->left_threads);
		map_free(&omitted->kept_cpus);
		map_free(&omitted->refused_cpus);
	}
	free(omissions->sources);
	free(omissions->is_incomplete);
	free(omissions->is_marked);
	free(omissions);
}
