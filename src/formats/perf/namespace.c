/*
 * perf in a container. Its records have the container's process ids, and 0 for anyone outside,
 * while the scheduler's tracepoints speak of the same threads by the kernel's ids. To be about one
 * set of threads, such a recording is given the kernel's ids throughout. Each tracepoint's sample
 * has both, which tells the one from the other.
 */
#include "formats/perf/perf.h"

/* How many samples decide whether the ids differ. */
#define ENOUGH_SAMPLES 64

struct census {
	struct perf *perf;
	const struct tracepoint **tracepoints; /* By class. */
	unsigned same, different;
};

int32_t perf_kernel_id(const struct perf *perf, int32_t id)
{
	if (!perf->is_in_container)
		return id;
	const int32_t *kernel_id = map_get(&perf->kernel_ids, (uint32_t)id);

	return kernel_id ? *kernel_id : NO_ID;
}

static bool count_sample(const struct event *event, void *context)
{
	struct census *census = context;
	struct perf *perf = census->perf;
	const struct tracepoint *tracepoint = census->tracepoints[event->class->index];
	int32_t kernel_id =
		(int32_t)field_integer(&tracepoint->pid, event_scope(event, SCOPE_COMMON));

	/* The idle thread is 0 to both. */
	census->same += kernel_id && kernel_id == event->tid;
	census->different += kernel_id != event->tid;
	if (event->tid > 0 && !map_get(&perf->kernel_ids, event->tid))
		map_put(&perf->kernel_ids, event->tid,
			arena_copy(&perf->source.arena, &kernel_id, sizeof(kernel_id)));
	return census->same < ENOUGH_SAMPLES || census->same < census->different;
}

void perf_find_namespace(struct perf *perf)
{
	size_t count = perf->source.classes.count;
	AUTO_FREE const struct tracepoint **tracepoints = xcalloc(count, sizeof(*tracepoints));
	AUTO_FREE bool *wanted = xcalloc(count, sizeof(*wanted));
	struct census census = { perf, tracepoints };
	bool has_scheduler = false;

	vector_for_each(item, &perf->attributes) {
		const struct attribute *attribute = *item;

		if (!attribute->class->scopes[SCOPE_COMMON] || !attribute->sample.pid)
			continue;
		tracepoints[attribute->class_index] = attribute->tracepoint;
		wanted[attribute->class_index] = true;
		has_scheduler |= !strcmp(attribute->tracepoint->system, "sched");
	}
	if (has_scheduler)
		perf_visit(perf, wanted, count_sample, &census);
	if (census.different <= census.same)
		return;
	perf->is_in_container = true;
	vector_for_each(attribute, &perf->attributes)
		(*attribute)->is_plain = false;
	source_note(
		&perf->source, NOTE_INFO,
		"%s: recorded in a PID namespace; threads have the kernel's ids, and the namespace's are the fields perf_pid and perf_tid",
		perf->source.path);
}
