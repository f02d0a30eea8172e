/*
 * perf in a container. Its records have the container's process ids, and 0 for anyone outside,
 * while the scheduler's tracepoints speak of the same threads by the kernel's ids. To be about one
 * set of threads, such a recording is given the kernel's ids throughout. Each tracepoint's sample
 * has both, which tells the one from the other.
 */
#include "formats/perf/perf.h"

/* How many samples decide whether the ids differ. */
#define ENOUGH_SAMPLES 64

struct visitor {
	struct perf *perf;
	const struct tracepoint **tracepoints; /* By class. */
	struct census census;
};

bool perf_count_ids(struct perf *perf, struct census *census, int32_t id, int32_t kernel_id)
{
	/* The idle thread is 0 to both. */
	census->same += kernel_id && kernel_id == id;
	census->different += kernel_id != id;
	if (id > 0 && kernel_id >= 0 && !map_get(&perf->kernel_ids, id))
		map_put(&perf->kernel_ids, id, (void *)((uintptr_t)kernel_id + 1));
	return census->same < ENOUGH_SAMPLES || census->same < census->different;
}

static bool has_both_ids(const struct perf_attribute *attribute)
{
	return attribute->class->scopes[SCOPE_COMMON] && attribute->sample.pid;
}

bool perf_needs_census(const struct perf *perf)
{
	vector_for_each(attribute, &perf->attributes)
		if (has_both_ids(*attribute) && !strcmp((*attribute)->tracepoint->system, "sched"))
			return true;
	return false;
}

static bool count_sample(const struct event *event, void *context)
{
	struct visitor *visitor = context;
	const struct tracepoint *tracepoint = visitor->tracepoints[event->class->index];

	return perf_count_ids(
		visitor->perf, &visitor->census, event->tid,
		(int32_t)field_integer(&tracepoint->pid, event_scope(event, SCOPE_COMMON)));
}

void perf_find_namespace(struct perf *perf)
{
	size_t count = perf->source.classes.count;
	AUTO_FREE const struct tracepoint **tracepoints = xcalloc(count, sizeof(*tracepoints));
	AUTO_FREE bool *wanted = xcalloc(count, sizeof(*wanted));
	struct visitor visitor = { perf, tracepoints };

	vector_for_each(attribute, &perf->attributes) {
		tracepoints[(*attribute)->class_index] = (*attribute)->tracepoint;
		wanted[(*attribute)->class_index] = has_both_ids(*attribute);
	}
	if (perf_needs_census(perf))
		perf_visit(perf, wanted, count_sample, &visitor);
	perf_judge_census(perf, &visitor.census);
}

void perf_judge_census(struct perf *perf, const struct census *census)
{
	if (census->different <= census->same)
		return;
	perf->is_in_container = true;
	vector_for_each(attribute, &perf->attributes)
		(*attribute)->is_plain = false;
	source_note(
		&perf->source, NOTE_INFO,
		"%s: recorded in a PID namespace; threads have the kernel's ids, and the namespace's are the fields perf_pid and perf_tid",
		perf->source.path);
}
