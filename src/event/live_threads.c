#include "event/live_threads.h"

static const char *copy_text(char **room, const char *text)
{
	char *copy = *room;

	if (!text)
		return NULL;
	*room = stpcpy(copy, text) + 1;
	return copy;
}

static struct thread_record *copy_record(const struct thread_record *record)
{
	struct thread_record *copy =
		xmalloc(sizeof(*copy) + strlen(record->name ?: "") + strlen(record->cgroup ?: "") +
			strlen(record->guest ?: "") + 3);
	char *room = (char *)(copy + 1);

	*copy = *record;
	copy->name = copy_text(&room, record->name);
	copy->cgroup = copy_text(&room, record->cgroup);
	copy->guest = copy_text(&room, record->guest);
	copy->older = NULL;
	copy->is_allocated = true;
	return copy;
}

static void free_records(const struct thread_record *record)
{
	while (record && record->is_allocated) {
		const struct thread_record *older = record->older;

		free((void *)record);
		record = older;
	}
}

/* Keeps the record in force at @merged and the newer ones, so that renaming takes no memory. */
static void drop_old_records(struct thread_record *record, int64_t merged)
{
	while (record && record->since > merged)
		record = (struct thread_record *)record->older;
	if (!record)
		return;
	free_records(record->older);
	record->older = NULL;
}

void live_threads_add(struct source *source, const struct thread_record *record, int64_t merged)
{
	struct thread_record *copy = copy_record(record);
	struct thread_record *newest = map_get(&source->threads, (uint32_t)copy->tid);

	copy->since = newest ? max(copy->since, newest->since) : copy->since;
	copy->older = newest;
	drop_old_records(copy, merged);
	map_put(&source->threads, (uint32_t)copy->tid, copy);
}

void live_threads_forget(struct source *source, int32_t tid, int64_t end)
{
	struct map *threads = &source->threads;
	struct thread_record *record = map_get(threads, (uint32_t)tid);

	if (record && record->since <= end) {
		map_remove(threads, (uint32_t)tid);
		free_records(record);
	} else {
		drop_old_records(record, end);
	}
}

void live_threads_free(struct source *source)
{
	map_for_each(entry, &source->threads)
		free_records(entry->value);
}
