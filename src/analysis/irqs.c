/* Hard interrupts and softirqs, and how long a softirq waited after it was raised. */
#include "analysis/analyses.h"

enum {
	SUM_NESTED = 0,
	PART_DELAY = 0
};

struct irqs {
	struct analysis analysis;
	struct map names; /* By number and the recorded name's address. */
};

/* Devices may share a name, so "virtio0" on line 24 is "virtio0 (24)". */
static const char *name_of(struct irqs *irqs, const struct interrupt *interrupt)
{
	if (interrupt->number == NO_ID || (interrupt->kind == INTERRUPT_SOFT && interrupt->name))
		return interrupt->name ?: "interrupt";
	uint64_t key = (uintptr_t)interrupt->name + ((uint64_t)interrupt->number << 48) +
		       (interrupt->number >> 16);
	const char *name = map_get(&irqs->names, key);

	if (!name) {
		name = model_printf(irqs->analysis.model, "%s (%d)", interrupt->name ?: "interrupt",
				    interrupt->number);
		map_put(&irqs->names, key, (void *)name);
	}
	return name;
}

static void on_interrupt(struct observer *observer, const struct moment *now, const struct cpu *cpu,
			 const struct interrupt *interrupt)
{
	static const char *const kinds[] = {
		[INTERRUPT_HARD] = "irq", [INTERRUPT_SOFT] = "softirq"
	};
	struct irqs *irqs = container_of(observer, struct irqs, analysis.observer);
	struct aggregator *aggregator = &irqs->analysis.aggregator;
	struct measurement measurement = {
		{ subtract_saturating(interrupt->begin, interrupt->earlier_ns), now->time },
		{ name_of(irqs, interrupt), kinds[interrupt->kind] },
		cpu->current,
		cpu->number,
		interrupt->marks
	};
	struct time_range delay = { interrupt->raised, interrupt->begin };

	if (!aggregator_admit(aggregator, now, &measurement))
		return;
	struct aggregator_row *row = aggregator_count(aggregator, now, &measurement);
	bool has_delay = delay.begin != TIME_MIN && query_clip(aggregator->query, &delay);

	row->measures.sums[SUM_NESTED] =
		add_saturating(row->measures.sums[SUM_NESTED],
			       min(interrupt->nested_ns, range_length(measurement.range)));
	if (has_delay)
		histogram_add(&row->measures.parts[PART_DELAY], range_length(delay));
	if (aggregator_is_slow(aggregator, &measurement) ||
	    (has_delay && range_length(delay) > aggregator->threshold))
		aggregator_list_slow(aggregator, &row->measures.slow, now, &measurement,
				     (struct cell[]){ cell_text(measurement.names[1]),
						      cell_if(has_delay, range_length(delay)) });
}

static void fill(const struct grouping *grouping, const struct group *group, struct result *result,
		 struct cell *cells)
{
	cells[0] = cell_integer(subtract_saturating(group->measures.durations.total,
						    group->measures.sums[SUM_NESTED]));
	cells[1] = cell_percentile(&group->measures.parts[PART_DELAY], 50);
	cells[2] = cell_percentile(&group->measures.parts[PART_DELAY], 99);
	cells[3] = cell_percentile(&group->measures.parts[PART_DELAY], 100);
}

static struct error *finish(struct analysis *analysis)
{
	static const struct recipe recipe = {
		"the entries and exits of interrupts",
		"'irq:*'",
		"irq",
		"'irq_*'",
		.weft = "-a --preset irqs",
	};
	const struct model *model = analysis->model;

	if (!(model_count(model, KIND_IRQ_ENTRY) && model_count(model, KIND_IRQ_EXIT)) &&
	    !(model_count(model, KIND_SOFTIRQ_ENTRY) && model_count(model, KIND_SOFTIRQ_EXIT)))
		return missing_events(analysis, &recipe);
	return NULL;
}

static void release(struct analysis *analysis)
{
	map_free(&((struct irqs *)analysis)->names);
}

static const struct column columns[] = {
	{ "self_ns", NULL, COLUMN_DURATION },
	{ "p50_delay_ns", "Delay p50", COLUMN_DURATION },
	{ "p99_delay_ns", NULL, COLUMN_DURATION },
	{ "max_delay_ns", "Delay max", COLUMN_DURATION },
	{ NULL },
};

static const struct aggregator_spec spec = {
	.what = "interrupts",
	.default_by = "name",
	.keys = { { "name", BY_NAME | BY_SECOND_NAME }, { "kind", BY_SECOND_NAME } },
	.names = { { "name", "Interrupt" }, { "kind", "Kind" } },
	.key_is_first_name = true,
	.details = { { "kind", "Kind" }, { "delay_ns", "Delay", COLUMN_DURATION } },
	.columns = columns,
	.has_statistics = true,
	.fill = fill,
};

const struct analysis_type irqs_analysis = {
	.name = "irqs",
	.summary = "hard interrupts and softirqs",
	.description =
		"Times interrupt handlers and softirqs, and a softirq's delay from raise to run.\n"
		"--threshold lists those that ran or were delayed for longer.\n"
		"--by name is the default; --by kind adds up each kind.\n" COMMON_KEYS_HELP,
	.examples = "  weft irqs trace.dat\n"
		    "  weft irqs --by cpu,name --threshold 100us perf.data\n",
	.groups = GROUPS_AGGREGATED,
	.presets = "irqs",
	.size = sizeof(struct irqs),
	.families = FAMILY_BIT(FAMILY_INTERRUPTS),
	.spec = &spec,
	.observer = { .interrupt = on_interrupt },
	.finish = finish,
	.release = release,
};
