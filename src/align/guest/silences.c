#include "align/guest/silences.h"

enum {
	MAX_SILENCES = 384 * 1024
};

static size_t forget_short_silences(struct guest_halts *guest, size_t count)
{
	/* The endless first silences stay, but there are too few CPUs for them to matter. */
	while (count > MAX_SILENCES * 3 / 4) {
		guest->shortest = add_saturating(guest->shortest, guest->shortest / 2 + 1);
		count = 0;
		vector_for_each(cpu, &guest->cpus)
			count += spans_keep_long(&cpu->silences, guest->shortest);
	}
	return count;
}

void guest_survey(struct guest_halts *guest, const struct clock_graph *graph,
		  struct clock_node *node)
{
	struct align_reader reader;
	size_t count = 0;

	*guest = (struct guest_halts){ node, .shortest = 1, .range = EMPTY_RANGE };
	reader_open(&reader, graph, node, is_event, ALL_TIME);
	for (const struct event *event; (event = reader_next(&reader));) {
		if (!is_stamped_by_cpu(event))
			continue;
		while (unlikely(guest->cpus.count <= (size_t)event->cpu))
			vector_add(&guest->cpus)->range = EMPTY_RANGE;
		struct guest_cpu *cpu = &guest->cpus.items[event->cpu];
		struct time_range silence = { cpu->range.end, event->time };

		cpu->events++;
		cpu->range =
			range_union(cpu->range, (struct time_range){ event->time, event->time });
		if (range_length(silence) < guest->shortest)
			continue;
		vector_push(&cpu->silences, silence);
		if (unlikely(++count >= MAX_SILENCES))
			count = forget_short_silences(guest, count);
	}
	reader_close(&reader);
	vector_for_each(cpu, &guest->cpus) {
		vector_push(&cpu->silences, (struct time_range){ cpu->range.end, TIME_MAX });
		guest->range = range_union(guest->range, cpu->range);
	}
}

void guest_free(struct guest_halts *guest)
{
	vector_for_each(cpu, &guest->cpus)
		vector_free(&cpu->silences);
	vector_free(&guest->cpus);
}
