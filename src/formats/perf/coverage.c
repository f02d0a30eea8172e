/* What a recording could see: which threads, which CPUs, and which events only in part. */
#include "formats/perf/perf.h"

/* The index gives each descriptor's CPU and thread. -1 means any CPU, or every thread. */
void perf_read_id_index(struct perf *perf, struct bytes body)
{
	for (uint64_t count = bytes_u64(&body); count; count--) {
		uint64_t id = bytes_u64(&body);

		bytes_take(&body, 8); /* The number of its ring. */
		uint64_t cpu = bytes_u64(&body);
		int32_t tid = (int32_t)bytes_u64(&body);
		struct perf_attribute *attribute = map_get(&perf->attributes_by_id, id);

		if (body.overrun)
			return;
		if (!attribute || perf_is_dummy(attribute))
			continue;
		if (perf->source.coverage != COVERAGE_TASKS)
			perf->source.coverage = tid == -1 ? COVERAGE_SYSTEM : COVERAGE_TASKS;
		if (cpu >= MAX_CPUS) {
			perf->has_thread_rings = true;
			continue;
		}
		attribute->descriptor_count++;
		cpu_set_add(&perf->indexed_cpus, cpu);
		map_put(&perf->cpus_by_id, id, (void *)(uintptr_t)(cpu + 1));
	}
}

/* perf lists the threads that it was to follow; -1 stands for all. */
void perf_read_thread_map(struct perf *perf, struct bytes body)
{
	uint64_t count = bytes_u64(&body);
	int32_t first = (int32_t)bytes_u64(&body);

	if (count && !body.overrun && perf->source.coverage != COVERAGE_TASKS)
		perf->source.coverage = first == -1 ? COVERAGE_SYSTEM : COVERAGE_TASKS;
}

static void read_cpu_mask(cpu_set *cpus, struct bytes *body)
{
	unsigned count = bytes_u16(body), size = bytes_u16(body) == 4 ? 4 : 8;

	bytes_take(body, size - 4);
	for (unsigned i = 0; i < count && !body->overrun; i++)
		for (uint64_t word = bytes_word(body, size); word; word &= word - 1)
			cpu_set_add(cpus, 8 * size * i + __builtin_ctzll(word));
}

void perf_read_cpu_map(struct perf *perf, struct bytes body)
{
	enum {
		AS_LIST,
		AS_MASK,
		AS_RANGE,
		ANY_CPU = UINT16_MAX,
	};
	unsigned form = bytes_u16(&body);

	if (form == AS_LIST) {
		for (unsigned count = bytes_u16(&body); count && bytes_left(&body) >= 2; count--) {
			unsigned cpu = bytes_u16(&body);

			perf->has_thread_rings |= cpu == ANY_CPU;
			cpu_set_add(&perf->mapped_cpus, cpu);
		}
	} else if (form == AS_MASK) {
		read_cpu_mask(&perf->mapped_cpus, &body);
	} else if (form == AS_RANGE) {
		perf->has_thread_rings |= bytes_word(&body, 1) != 0;
		bytes_take(&body, 1);
		unsigned first = bytes_u16(&body), last = bytes_u16(&body);

		for (unsigned cpu = first; cpu <= last && !body.overrun; cpu++)
			cpu_set_add(&perf->mapped_cpus, cpu);
	}
}

/*
 * The index comes first: newer versions of perf follow forks and maps on every CPU even with -C,
 * and their map of CPUs includes those.
 */
const cpu_set *perf_chosen_cpus(const struct perf *perf)
{
	if (perf->indexed_cpus.count)
		return &perf->indexed_cpus;
	return perf->mapped_cpus.count ? &perf->mapped_cpus : &perf->command.cpus;
}

static uint32_t count_cpus(const cpu_set *cpus)
{
	uint32_t count = 0;

	vector_for_each(is_in, cpus)
		count += *is_in;
	return count;
}

/* If its samples hold their period, the kernel writes every hit of a tracepoint despite -c. */
static bool is_sampled(const struct perf_attribute *attribute)
{
	return attribute->flags & FLAG_FREQUENCY ||
	       (attribute->period > 1 && !(attribute->sample_type & PERF_SAMPLE_PERIOD));
}

static void find_filtered(struct perf *perf, uint32_t cpu_count)
{
	vector_for_each(item, &perf->attributes) {
		struct perf_attribute *attribute = *item;
		bool lacks_cpus =
			attribute->descriptor_count && attribute->descriptor_count < cpu_count;

		if (attribute->type == PERF_TYPE_TRACEPOINT)
			attribute->is_filtered =
				is_sampled(attribute) || lacks_cpus ||
				perf_command_filters(&perf->command, attribute->tracepoint);
	}
}

void perf_find_coverage(struct perf *perf)
{
	struct source *source = &perf->source;
	const cpu_set *cpus = perf_chosen_cpus(perf);
	uint32_t cpu_count = count_cpus(cpus);

	/* A cgroup's events are opened on whole CPUs, so only the command line shows it. */
	if (perf->command.coverage == COVERAGE_TASKS || !source->coverage)
		source->coverage = perf->command.coverage;
	if (!source->coverage &&
	    (perf->command.has_workload || perf->attributes.items[0]->flags & FLAG_ENABLE_ON_EXEC))
		source->coverage = COVERAGE_TASKS;
	if (!perf->has_thread_rings && (!perf->online_cpus || cpu_count < perf->online_cpus))
		vector_for_each(is_in, cpus)
			vector_push(&source->recorded_cpus, *is_in);
	find_filtered(perf, cpu_count);
}
