/* Names a file's threads, from its fork and comm records. tasks.c does this for a pipe. */
#include "formats/perf/record.h"

struct thread_change perf_read_thread_change(const struct perf *perf, const uint8_t *record)
{
	struct perf_record_info info = perf_sideband_info(perf, record);
	struct bytes body = { record, info.body_size, RECORD_HEADER_SIZE, 0, perf->swapped };
	struct thread_change change = { info.time ?: TIME_MIN, .pid = (int32_t)bytes_u32(&body) };

	if (record_type(record, perf->swapped) != PERF_RECORD_COMM) {
		bytes_take(&body, 4); /* The parent's process. */
		change.tid = (int32_t)bytes_u32(&body);
		change.parent = (int32_t)bytes_u32(&body);
	} else {
		change.tid = (int32_t)bytes_u32(&body);
		change.parent = NO_ID;
		memcpy(change.name, record + body.position,
		       min(bytes_left(&body), sizeof(change.name)));
	}
	return change;
}

void perf_keep_thread_change(struct perf *perf, const uint8_t *record)
{
	vector_push(&perf->thread_changes, perf_read_thread_change(perf, record));
	vector_last(&perf->thread_changes)->order = perf->thread_changes.count;
}

static int compare_changes(const void *left, const void *right)
{
	const struct thread_change *a = left, *b = right;

	return three_way(a->time, b->time) ?: three_way(a->order, b->order);
}

void perf_name_threads(struct perf *perf)
{
	struct source *source = &perf->source;

	source->threads_are_timed = perf->attributes.items[0]->trailer.time;
	source_add_thread(source, TIME_MIN, 0, 0, "swapper", SIZE_MAX);
	vector_sort(&perf->thread_changes, compare_changes);
	vector_for_each(change, &perf->thread_changes) {
		const char *name = change->name[0] ? change->name : NULL;
		int32_t tid = perf_kernel_id(perf, change->tid);

		/* A parent id of 0 means that the parent is outside perf's PID namespace. */
		if (change->parent > 0) {
			const struct thread_record *parent = source_thread(
				source, perf_kernel_id(perf, change->parent), change->time);

			name = parent ? parent->name : NULL;
		}
		if (tid > 0)
			source_add_thread(source, change->time, tid,
					  perf_kernel_id(perf, change->pid), name,
					  sizeof(change->name));
	}
	vector_free(&perf->thread_changes);
}
