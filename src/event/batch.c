#include "event/batch.h"

#include <inttypes.h>

#include "event/source.h"

/* Sets a batch's capacity. A chunk of smaller events, which is rare, takes several batches. */
enum {
	SMALL_EVENT_SIZE = 16
};

struct batch_block {
	struct batch_block *older;
	size_t size;
	uint8_t data[];
};

static void use_block(struct batch *batch, struct batch_block *block)
{
	batch->blocks = block;
	batch->free_at = block->data;
	batch->free_end = block->data + block->size;
}

void batch_add_block(struct batch *batch, size_t size)
{
	/* Twice the chunk leaves room for what a reader copies. Untouched pages cost nothing. */
	size = max(size, 2 * batch->chunk_size);
	struct batch_block *block = xmalloc(sizeof(*block) + size + BATCH_SLACK);

	block->older = batch->blocks;
	block->size = size;
	use_block(batch, block);
}

struct batch *batch_create(size_t chunk_size)
{
	struct batch *batch = xcalloc(1, sizeof(*batch));

	batch->chunk_size = chunk_size;
	batch->capacity = chunk_size / SMALL_EVENT_SIZE;
	batch->events =
		xreallocarray(NULL, batch->capacity + BATCH_SPARE_EVENTS, sizeof(*batch->events));
	batch_add_block(batch, 0);
	batch_reset(batch);
	return batch;
}

void batch_reset(struct batch *batch)
{
	struct batch_block *block = batch->blocks;

	while (block->older) {
		struct batch_block *older = block->older;

		free(block);
		block = older;
	}
	use_block(batch, block);
	batch->count = 0;
	batch->watermark = TIME_MIN;
	batch->context = (struct view){ 0 };
}

void batch_destroy(struct batch *batch)
{
	if (!batch)
		return;
	batch_reset(batch);
	free(batch->blocks);
	free(batch->events);
	free(batch);
}

static struct event *add_gap(struct batch *batch, const struct event_class *class, int32_t cpu,
			     int64_t begin, struct gap gap, const char *message)
{
	size_t size = sizeof(gap) + strlen(message) + 1;
	uint8_t *data = batch_alloc(batch, size);

	gap.end = max(gap.end, begin);
	memcpy(data, &gap, sizeof(gap));
	memcpy(data + sizeof(gap), message, size - sizeof(gap));
	return batch_add(batch, class, begin, cpu, data, size);
}

struct event *batch_add_loss(struct batch *batch, const struct source *source, int32_t cpu,
			     int64_t begin, struct gap gap)
{
	return add_gap(batch, source->loss_class, cpu, begin, gap, "");
}

struct event *batch_add_damage(struct batch *batch, const struct source *source, int32_t cpu,
			       int64_t begin, int64_t end, const char *path, uint64_t offset,
			       const char *format, ...)
{
	AUTO_BUFFER message = { 0 };

	buffer_printf(&message, "%s: offset %" PRIu64 ": ", path, offset);
	buffer_printf_varargs(&message, format);
	return add_gap(batch, source->damage_class, cpu, begin, (struct gap){ .end = end },
		       buffer_text(&message));
}
