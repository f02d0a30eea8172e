#include "analysis/block_requests.h"

#include "base/units.h"

enum {
	MINOR_BITS = 20,
	MAX_MERGED_SECTORS = 8192,
};

/* A request that is merged into another leaves no trace. The kernel gives up on a real one sooner.
 */
#define STALE_NS (120 * NS_PER_SECOND)

enum direction {
	READ,
	WRITE,
	DISCARD,
	FLUSH,
	OTHER,
};

static const char *const direction_names[] = { "read", "write", "discard", "flush", "other" };

/* The requests of one device and direction, by their first sector that is not complete. */
struct queue {
	const char *device;
	struct map requests;
	size_t count_at_sweep;
};

static enum direction direction_of(const struct meaning *meaning, const struct event *event)
{
	const struct field *field = meaning->operands[OPERAND_DIRECTION];

	if (!field)
		return OTHER;
	if (field->kind != FIELD_TEXT) {
		/* LTTng's flags. */
		int64_t flags = operand_or(meaning, event, OPERAND_DIRECTION, 0);

		return flags & 0x2     ? DISCARD
		       : flags & 0x1   ? WRITE
		       : flags & 0x4   ? READ
		       : flags & 0x100 ? FLUSH
				       : OTHER;
	}
	static const char letters[] = "RWDF";
	struct text text = operand_text(meaning, event, OPERAND_DIRECTION);
	/* An F before the operation asks for a flush first. */
	size_t at = text.length > 1 && text.data[0] == 'F' && strchr("RWDFN", text.data[1]);
	const char *letter = text.length ? strchr(letters, text.data[at]) : NULL;

	return letter ? (enum direction)(letter - letters) : OTHER;
}

static struct queue *find_queue(struct block_requests *requests, struct model *model,
				const struct machine *machine, uint32_t device,
				enum direction direction)
{
	uint64_t key = device | (uint64_t)direction << 32 | (uint64_t)machine->index << 36;
	struct queue *queue = map_get(&requests->queues, key);

	if (!queue) {
		queue = xcalloc(1, sizeof(*queue));
		queue->device = model_printf(model, "%u:%u", device >> MINOR_BITS,
					     device & ((1U << MINOR_BITS) - 1));
		map_put(&requests->queues, key, queue);
	}
	return queue;
}

static bool is_stale(const struct block_request *request, int64_t now)
{
	return request->issued == TIME_MIN &&
	       subtract_saturating(now, request->inserted) > STALE_NS;
}

static void sweep(struct queue *queue, int64_t now)
{
	struct map kept = { 0 };

	if (queue->requests.count < 2 * queue->count_at_sweep + 1024)
		return;
	map_for_each(entry, &queue->requests) {
		if (is_stale(entry->value, now))
			free(entry->value);
		else
			map_put(&kept, entry->key, entry->value);
	}
	map_free(&queue->requests);
	queue->requests = kept;
	queue->count_at_sweep = kept.count;
}

/* Requests that were merged into this one will have no issue of their own. */
static void absorb_merged(struct queue *queue, struct block_request *request)
{
	if (queue->requests.count == 1)
		return;
	for (uint64_t i = 1; i < min(request->sectors, (uint64_t)MAX_MERGED_SECTORS); i++) {
		struct block_request *part = map_get(&queue->requests, request->sector + i);

		if (!part || part->issued != TIME_MIN)
			continue;
		if (request->inserted == TIME_MIN || part->inserted < request->inserted)
			request->inserted = part->inserted;
		free(map_remove(&queue->requests, request->sector + i));
	}
}

static void start(const struct model *model, struct queue *queue, struct block_request *request,
		  const struct moment *now, enum term term, struct block_request seen)
{
	bool continues =
		request && (term == TERM_BLOCK_INSERT
				    ? request->is_requeued
				    : request->issued == TIME_MIN && !is_stale(request, now->time));

	if (!request) {
		sweep(queue, now->time);
		request = xmalloc(sizeof(*request));
		map_put(&queue->requests, seen.sector, request);
	}
	if (!continues) {
		*request = seen;
		if (seen.thread)
			seen.thread->is_kept = true;
	}
	request->marks |= now->marks;
	if (term == TERM_BLOCK_ISSUE) {
		bool has_grown = !continues || seen.sectors > request->sectors;

		request->issued = now->time;
		request->sectors = request->sectors_left = seen.sectors;
		if (has_grown && model_count(model, TERM_BLOCK_INSERT))
			absorb_merged(queue, request);
		request->is_requeued = false;
	} else if (!continues) {
		request->inserted = now->time;
	}
}

/* Returns false if only a part of @request is complete. Otherwise it moves to @done. */
static bool complete(struct queue *queue, uint64_t sector, uint64_t sectors, bool failed,
		     struct block_request *done)
{
	struct block_request *request = map_remove(&queue->requests, sector);

	if (sectors < request->sectors_left && !failed) {
		request->sectors_left -= sectors;
		free(map_get(&queue->requests, sector + sectors));
		map_put(&queue->requests, sector + sectors, request);
		return false;
	}
	*done = *request;
	done->failed = failed;
	free(request);
	return true;
}

static bool is_whole(struct model *model, const struct moment *now,
		     const struct block_request *request)
{
	if (model_is_whole(model, now->track->machine, FAMILY_BLOCK, block_request_begin(request)))
		return true;
	model_doubts(model)->cut_by_gaps++;
	return false;
}

bool block_requests_apply(struct block_requests *requests, struct model *model,
			  const struct moment *now, const struct meaning *meaning,
			  struct thread *thread, struct block_request *done)
{
	const struct event *event = now->event;
	enum direction direction = direction_of(meaning, event);
	uint32_t device = operand_or(meaning, event, OPERAND_DEVICE, 0);
	struct queue *queue = find_queue(requests, model, now->track->machine, device, direction);
	uint64_t sectors = (uint32_t)operand_or(meaning, event, OPERAND_SIZE, 0);
	/* A request without data has no meaningful sector, and its events differ on it. */
	uint64_t sector = sectors ? operand_or(meaning, event, OPERAND_SECTOR, 0) : -1;
	struct block_request *request = map_get(&queue->requests, sector);

	if (meaning->term == TERM_BLOCK_INSERT || meaning->term == TERM_BLOCK_ISSUE) {
		start(model, queue, request, now, meaning->term,
		      (struct block_request){ TIME_MIN, TIME_MIN, sector, sectors, sectors, thread,
					      queue->device, direction_names[direction], device,
					      now->track->index });
	} else if (request && meaning->term == TERM_BLOCK_REQUEUE) {
		request->inserted = block_request_begin(request);
		request->issued = TIME_MIN;
		request->is_requeued = true;
	} else if (request) {
		return complete(queue, sector, sectors,
				operand_or(meaning, event, OPERAND_RESULT, 0), done) &&
		       done->issued != TIME_MIN && is_whole(model, now, done);
	}
	return false;
}

void block_requests_visit_issued(const struct block_requests *requests,
				 void (*visit)(void *context, const struct block_request *request),
				 void *context)
{
	map_for_each(entry, &requests->queues) {
		const struct queue *queue = entry->value;

		map_for_each(each, &queue->requests) {
			const struct block_request *request = each->value;

			if (request->issued != TIME_MIN)
				visit(context, request);
		}
	}
}

void block_requests_free(struct block_requests *requests)
{
	map_for_each(entry, &requests->queues) {
		struct queue *queue = entry->value;

		map_for_each(request, &queue->requests)
			free(request->value);
		map_free(&queue->requests);
		free(queue);
	}
	map_free(&requests->queues);
}
