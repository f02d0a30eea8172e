#include "formats/pipe/sorter.h"

#include "event/heap.h"

enum {
	CHUNK_SIZE = 64 << 10,
	MAX_BUFFERED_SIZE = 32 << 20,
};

/* Freed with the last of its records. */
struct sorter_chunk {
	size_t users, size, used;
	uint8_t data[];
};

static bool is_before(const struct sorted_record *a, const struct sorted_record *b)
{
	return a->time != b->time ? a->time < b->time : a->order < b->order;
}

static void add_run(struct sorter *sorter, struct sorted_record *first)
{
	size_t at = sorter->runs.count;

	vector_add(&sorter->runs);
	for (; at && is_before(first, sorter->runs.items[(at - 1) / 2]); at = (at - 1) / 2)
		sorter->runs.items[at] = sorter->runs.items[(at - 1) / 2];
	sorter->runs.items[at] = first;
}

static struct sorted_record *take_earliest(struct sorter *sorter)
{
	struct sorted_record **runs = sorter->runs.items, *earliest = runs[0];
	struct sorted_record *moved = earliest->next ?: runs[--sorter->runs.count];

	heap_replace(runs, sorter->runs.count, 0, moved, is_before);
	if (earliest == sorter->last)
		sorter->last = NULL;
	return earliest;
}

static void release_chunk(struct sorter *sorter, struct sorter_chunk *chunk)
{
	if (!chunk || --chunk->users)
		return;
	sorter->size -= chunk->size;
	free(chunk);
}

static struct sorted_record *allocate(struct sorter *sorter, size_t size)
{
	struct sorter_chunk *chunk = sorter->chunk;

	size = (sizeof(struct sorted_record) + size + 7) & ~(size_t)7;
	if (!chunk || size > chunk->size - chunk->used) {
		size_t room = max(size, (size_t)CHUNK_SIZE);

		release_chunk(sorter, chunk);
		chunk = sorter->chunk = xmalloc(sizeof(*chunk) + room);
		*chunk = (struct sorter_chunk){ 1, room };
		sorter->size += room;
	}
	chunk->users++;
	chunk->used += size;
	return (struct sorted_record *)(chunk->data + chunk->used - size);
}

void *sorter_add(struct sorter *sorter, int64_t time, uint32_t tag, size_t size)
{
	struct sorted_record *record = allocate(sorter, size);

	*record = (struct sorted_record){ time, sorter->count++, NULL, sorter->chunk, size, tag };
	if (sorter->last && sorter->last->time <= time)
		sorter->last->next = record;
	else
		add_run(sorter, record);
	sorter->last = record;
	sorter->latest = max(sorter->latest, time);
	return record->data;
}

static bool has_due(const struct sorter *sorter, int64_t time)
{
	return sorter->runs.count && sorter->runs.items[0]->time <= time;
}

static void release_batch(struct sorter *sorter, int64_t time)
{
	struct batch *batch = feed_take_batch(sorter->stream);

	for (size_t size = 0;
	     has_due(sorter, time) && size < batch->chunk_size && !batch_is_full(batch);) {
		struct sorted_record *record = take_earliest(sorter);

		size += record->size;
		sorter->released = max(sorter->released, record->time);
		sorter->emit(sorter, record, batch);
		release_chunk(sorter, record->chunk);
	}
	batch->watermark = sorter->released;
	feed_put_batch(sorter->stream, batch);
}

void sorter_release(struct sorter *sorter, int64_t time)
{
	while (has_due(sorter, time))
		release_batch(sorter, time);
}

void sorter_end_round(struct sorter *sorter)
{
	sorter_release(sorter, sorter->latest_before);
	sorter->latest_before = sorter->latest;
}

bool sorter_is_full(const struct sorter *sorter)
{
	return sorter->size > MAX_BUFFERED_SIZE;
}

void sorter_make_room(struct sorter *sorter)
{
	while (sorter_is_full(sorter) && sorter->runs.count)
		release_batch(sorter, TIME_MAX);
}

void sorter_finish(struct sorter *sorter)
{
	if (sorter->stream) {
		sorter_release(sorter, TIME_MAX);
		feed_end_stream(sorter->stream);
	}
	while (sorter->runs.count)
		release_chunk(sorter, take_earliest(sorter)->chunk);
	release_chunk(sorter, sorter->chunk);
	vector_free(&sorter->runs);
}
