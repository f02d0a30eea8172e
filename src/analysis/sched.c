/* Each thread's or CPU's run time, and the waits for a CPU. */
#include "analysis/analyses.h"
#include "analysis/measure.h"
#include "analysis/sums.h"

const struct recipe scheduler_recipe = {
	"the scheduler's switch events",
	"sched:sched_switch,sched:sched_waking,sched:sched_wakeup_new,sched:sched_migrate_task",
	"sched_switch -e sched_waking -e sched_wakeup_new -e sched_migrate_task",
	"sched_switch,sched_waking,sched_wakeup_new,sched_migrate_task",
	"0x2f000",
	.weft = "-a --preset sched",
};

static void count_run(struct aggregator *aggregator, const struct moment *now,
		      const struct measurement *measurement, enum thread_state next,
		      bool has_migrated)
{
	struct aggregator_row *row =
		aggregator_add_time(aggregator, now, measurement,
				    measurement->thread->is_idle ? SCHED_IDLE_NS : SCHED_RUN_NS);

	if (aggregator->grouping.counts_idle && !model_sees_all_threads(aggregator->model))
		aggregator->grouping.counts_idle = false;
	if (ends_with_switch(measurement->range, now)) {
		row->measures.sums[SCHED_SWITCHES]++;
		row->measures.sums[SCHED_PREEMPTIONS] += next == THREAD_WAITING;
	}
	row->measures.sums[SCHED_MIGRATIONS] +=
		has_migrated && measurement->range.begin == measurement->thread->since;
}

static void count_wait(struct aggregator *aggregator, const struct moment *now,
		       const struct measurement *measurement)
{
	struct aggregator_row *row = aggregator_count(aggregator, now, measurement);

	if (aggregator->interval)
		aggregator_add_time(aggregator, now, measurement, SCHED_WAIT_NS);
	else
		row->measures.sums[SCHED_WAIT_NS] = row->measures.durations.total;
	if (unlikely(aggregator_is_slow(aggregator, measurement)))
		aggregator_list_slow(aggregator, &row->measures.slow, now, measurement,
				     (struct cell[]){ cell_text(measurement->thread->was_preempted
									? "preemption"
									: "wake-up") });
}

static void on_state(struct observer *observer, const struct moment *now, struct thread *thread,
		     enum thread_state next, const struct cpu *next_cpu)
{
	struct aggregator *aggregator = &analysis_of(observer)->aggregator;
	struct measurement measurement = measure_state(thread, now, next_cpu);

	if (thread->state == THREAD_RUNNING) {
		const struct cpu *last = thread->data[observer->index];

		thread->data[observer->index] = thread->cpu;
		if ((!thread->is_idle || !(aggregator->by & BY_ANY_THREAD)) &&
		    aggregator_admit(aggregator, now, &measurement))
			count_run(aggregator, now, &measurement, next,
				  last && thread->cpu && last != thread->cpu);
	} else if (thread->state == THREAD_WAITING &&
		   aggregator_admit(aggregator, now, &measurement)) {
		count_wait(aggregator, now, &measurement);
	} else if (thread->state == THREAD_UNKNOWN && !thread->is_idle) {
		aggregator_add_unknown(aggregator, now, thread, next, next_cpu, SCHED_UNKNOWN_NS);
	}
}

static struct error *begin(struct analysis *analysis)
{
	struct aggregator *aggregator = &analysis->aggregator;

	aggregator->grouping.counts_idle =
		!(aggregator->by & BY_ANY_THREAD) && !filter_needs_threads(analysis->query->filter);
	return NULL;
}

struct cell sched_busy_share(const struct grouping *grouping, const struct group *group)
{
	const int64_t *sums = group->measures.sums;

	return grouping->counts_idle
		       ? cell_share(sums[SCHED_RUN_NS],
				    add_saturating(sums[SCHED_RUN_NS], sums[SCHED_IDLE_NS]))
		       : cell_null();
}

static void fill(const struct grouping *grouping, const struct group *group, struct result *result,
		 struct cell *cells)
{
	const int64_t *sums = group->measures.sums;
	const struct histogram *waits = &group->measures.durations;
	struct cell unknown = cell_unknown_time(sums[SCHED_UNKNOWN_NS], sums[SCHED_WAIT_NS]);
	const struct cell own[] = {
		cell_integer(sums[SCHED_RUN_NS]),
		cell_if(grouping->counts_idle, sums[SCHED_IDLE_NS]),
		sched_busy_share(grouping, group),
		cell_at_least(sums[SCHED_WAIT_NS], unknown),
		unknown,
		cell_integer(waits->count),
		cell_percentile(waits, 50),
		cell_percentile(waits, 99),
		cell_at_least(waits->max, unknown),
		cell_if(waits->count, group->measures.worst_at),
		cell_integer(sums[SCHED_SWITCHES]),
		cell_integer(sums[SCHED_PREEMPTIONS]),
		cell_integer(sums[SCHED_MIGRATIONS]),
	};

	memcpy(cells, own, sizeof(own));
}

static struct error *finish(struct analysis *analysis)
{
	const struct model *model = analysis->model;

	if (!model_saw_switches(model))
		return missing_events(analysis, &scheduler_recipe);
	if (!model_has_any(model, KIND_WAKING) && !model_has_any(model, KIND_WAKEUP) &&
	    !model_count(model, KIND_RUNSTATE))
		timeline_note(analysis->query->timeline, NOTE_WARNING,
			      "no wake-ups were recorded, so only the waits after a preemption are "
			      "counted; record sched_waking too");
	return NULL;
}

static const struct column columns[] = {
	{ "run_ns", "Running", COLUMN_DURATION },
	{ "idle_ns", "Idle", COLUMN_DURATION },
	{ "busy", "Busy", COLUMN_SHARE },
	{ "wait_ns", "Waiting", COLUMN_DURATION },
	{ "unknown_ns", "Unknown", COLUMN_DURATION },
	{ "waits", NULL, COLUMN_COUNT },
	{ "p50_wait_ns", "p50", COLUMN_DURATION },
	{ "p99_wait_ns", "p99", COLUMN_DURATION },
	{ "max_wait_ns", "Worst", COLUMN_DURATION },
	{ "max_wait_at_ns", "At", COLUMN_TIME },
	{ "switches", "Switches", COLUMN_COUNT },
	{ "preemptions", NULL, COLUMN_COUNT },
	{ "migrations", "Moves", COLUMN_COUNT },
	{ NULL },
};

static const struct aggregator_spec spec = {
	.what = "waits for a CPU",
	.default_by = "thread",
	.details = { { "after", "After" } },
	.columns = columns,
	.fill = fill,
	.order = "max_wait_ns",
	.if_empty = "No thread ran or waited in that window and filter.",
};

const struct analysis_type sched_analysis = {
	.name = "sched",
	.summary = "each thread's run time, and its waits for a CPU",
	.description =
		"Shows how long threads ran, and how long they waited for a CPU after a wake-up\n"
		"or a preemption. --threshold and --hist are about those waits.\n"
		"--by takes thread (the default), process, comm, cpu, vm and machine.\n",
	.examples = "  weft sched perf.data\n"
		    "  weft sched --sort run --limit 10 trace.dat\n"
		    "  weft sched --by cpu --interval 100ms ~/lttng-traces/session\n"
		    "  weft sched --comm nginx --threshold 2ms --hist perf.data\n",
	.groups = GROUPS_AGGREGATED,
	.presets = "sched",
	.size = sizeof(struct analysis),
	.counts_states = true,
	.spec = &spec,
	.observer = { .state = on_state },
	.begin = begin,
	.finish = finish,
};
