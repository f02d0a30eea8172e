#include "formats/perf/tasks.h"

#include "base/units.h"
#include "formats/perf/record.h"
#include "symbols/symbols.h"

/* A thread has a few events after its exit record. */
#define EXIT_GRACE_PERIOD (100 * NS_PER_MS)
/* Ended threads are removed each time that this many more have ended. */
#define SWEEP_STEP 256

struct perf_task {
	int32_t tid, pid;
	int64_t since, ended;
	char name[17];
};

static void publish(struct perf_tasks *tasks, const struct perf_task *task)
{
	struct perf *perf = tasks->perf;
	struct thread_record record = {
		.since = task->since,
		.tid = perf_kernel_id(perf, task->tid),
		.pid = perf_kernel_id(perf, task->pid),
		.name = *task->name ? task->name : NULL,
	};

	if (record.tid > 0)
		feed_set_thread(tasks->feed, &perf->source, &record);
}

void perf_tasks_start(struct perf_tasks *tasks)
{
	tasks->is_comparing = perf_needs_kernel_ids(tasks->perf);
	tasks->scratch = batch_create(LARGEST_RECORD);
	feed_set_thread(tasks->feed, &tasks->perf->source,
			&(struct thread_record){ TIME_MIN, 0, 0, "swapper" });
}

void perf_tasks_compare_ids(struct perf_tasks *tasks, const uint8_t *sample)
{
	struct perf *perf = tasks->perf;
	bool swapped = perf->swapped;
	const struct perf_attribute *attribute =
		sample_attribute(perf, sample, record_size(sample, swapped), swapped);

	if (!attribute->class->scopes[SCOPE_COMMON] || !attribute->sample.pid)
		return;
	int32_t id = (int32_t)load32(sample + attribute->sample.pid + 4, swapped);
	bool is_new = id > 0 && !map_get(&perf->kernel_ids, id);

	batch_reset(tasks->scratch);
	if ((perf->is_in_container && !is_new) || !perf_add_sample(perf, sample, tasks->scratch))
		return;
	struct view common = event_scope(tasks->scratch->events, SCOPE_COMMON);

	tasks->is_comparing =
		perf_compare_ids(perf, &tasks->comparison, id,
				 (int32_t)field_integer(&attribute->tracepoint->pid, common));
	if (!perf->is_in_container && tasks->comparison.different > tasks->comparison.same) {
		feed_lock(tasks->feed);
		perf_decide_namespace(perf, &tasks->comparison);
		feed_unlock(tasks->feed);
	}
	tasks->is_comparing |= perf->is_in_container;
	const struct perf_task *task = map_get(&tasks->by_id, (uint32_t)id);

	if (task && is_new && perf->is_in_container)
		publish(tasks, task);
}

static void forget(struct perf_tasks *tasks, struct perf_task *task)
{
	struct perf *perf = tasks->perf;
	int32_t tid = perf_kernel_id(perf, task->tid);

	if (tid > 0)
		feed_end_thread(tasks->feed, &perf->source, tid, task->ended);
	if (tid > 0 && task->tid == task->pid) {
		feed_lock(tasks->feed);
		symbols_end_process(perf->source.symbols, task->ended, tid);
		feed_unlock(tasks->feed);
	}
	map_remove(&perf->kernel_ids, (uint32_t)task->tid);
	free(map_remove(&tasks->by_id, (uint32_t)task->tid));
}

static void remove_ended(struct perf_tasks *tasks, int64_t time)
{
	AUTO_VECTOR(struct perf_task *) gone = { 0 };

	map_for_each(entry, &tasks->by_id)
		if (((struct perf_task *)entry->value)->ended <
		    subtract_saturating(time, EXIT_GRACE_PERIOD))
			vector_push(&gone, entry->value);
	vector_for_each(task, &gone)
		forget(tasks, *task);
}

static void change_task(struct perf_tasks *tasks, struct thread_change change, bool is_exit)
{
	struct perf_task *task = map_get(&tasks->by_id, (uint32_t)change.tid);
	const struct perf_task *parent =
		change.parent > 0 ? map_get(&tasks->by_id, change.parent) : NULL;

	if (!task) {
		task = xcalloc(1, sizeof(*task));
		*task = (struct perf_task){ change.tid, change.pid };
		map_put(&tasks->by_id, (uint32_t)change.tid, task);
	}
	task->ended = is_exit ? change.time : TIME_MAX;
	if (is_exit) {
		if (++tasks->ended % SWEEP_STEP == 0)
			remove_ended(tasks, change.time);
		return;
	}
	task->pid = change.pid;
	task->since = change.time;
	memmove(task->name, parent ? parent->name : change.name, sizeof(change.name));
	publish(tasks, task);
}

void perf_tasks_apply(struct perf_tasks *tasks, const uint8_t *record, const struct event *event)
{
	enum perf_sideband sideband = perf_sideband_of(event->class->original_id);

	if (sideband == SIDEBAND_COMM || sideband == SIDEBAND_FORK || sideband == SIDEBAND_EXIT)
		change_task(tasks, perf_read_thread_change(tasks->perf, record),
			    sideband == SIDEBAND_EXIT);
	if (!perf_affects_symbols(sideband))
		return;
	feed_lock(tasks->feed);
	perf_add_to_symbols(tasks->perf, event);
	feed_unlock(tasks->feed);
}

void perf_tasks_free(struct perf_tasks *tasks)
{
	map_for_each(entry, &tasks->by_id)
		free(entry->value);
	map_free(&tasks->by_id);
	batch_destroy(tasks->scratch);
}
