/* Block requests: the time in the queue, and the time on the device. */
#include "analysis/analyses.h"
#include "analysis/tally.h"

enum {
	SUM_BYTES,
	SUM_ERRORS,
	PART_QUEUE = 0,
	PART_SERVICE,
	SECTOR_SIZE = 512,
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

struct request {
	int64_t inserted, issued; /* TIME_MIN if not seen. */
	uint64_t sector, sectors, sectors_left;
	struct thread *thread;
	const struct track *track;
	marks_t marks;
	bool is_requeued;
};

/* The requests of one device and direction, by their first sector that is not complete. */
struct queue {
	const char *device;
	enum direction direction;
	struct map requests;
	size_t count_at_sweep;
};

struct io {
	struct tallied tallied;
	struct map queues;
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

static struct queue *find_queue(struct io *io, const struct machine *machine, uint32_t device,
				enum direction direction)
{
	uint64_t key = device | (uint64_t)direction << 32 | (uint64_t)machine->index << 36;
	struct queue *queue = map_get(&io->queues, key);

	if (!queue) {
		queue = xcalloc(1, sizeof(*queue));
		queue->device =
			model_printf(io->tallied.analysis.model, "%u:%u", device >> MINOR_BITS,
				     device & ((1U << MINOR_BITS) - 1));
		queue->direction = direction;
		map_put(&io->queues, key, queue);
	}
	return queue;
}

static bool is_stale(const struct request *request, int64_t now)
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

static void count(struct io *io, const struct moment *now, const struct request *request,
		  const char *device, enum direction direction, bool failed)
{
	struct tally *tally = &io->tallied.tally;
	int64_t begin = request->inserted == TIME_MIN ? request->issued : request->inserted;
	struct sample sample = { { begin, now->time },
				 { device, direction_names[direction] },
				 request->thread,
				 now->event->cpu,
				 request->marks };

	if (!model_is_whole(tally->analysis->model, now->track->machine, FAMILY_BLOCK, begin)) {
		model_doubts(tally->analysis->model)->cut_by_gaps++;
		return;
	}
	if (!tally_admit(tally, now, &sample))
		return;
	struct tally_row *row = tally_count(tally, now, &sample);
	int64_t issued = min(sample.span.end, max(request->issued, sample.span.begin));
	int64_t queue_ns = subtract_saturating(issued, sample.span.begin);
	int64_t service_ns = span_length(sample.span) - queue_ns;
	int64_t bytes = (int64_t)(request->sectors * SECTOR_SIZE);

	row->measures.sums[SUM_BYTES] = add_saturating(row->measures.sums[SUM_BYTES], bytes);
	row->measures.sums[SUM_ERRORS] += failed;
	if (request->inserted != TIME_MIN)
		histogram_add(&row->measures.parts[PART_QUEUE], queue_ns);
	histogram_add(&row->measures.parts[PART_SERVICE], service_ns);
	if (tally_is_slow(tally, &sample))
		tally_list(tally, &row->measures.slow, now, &sample,
			   (struct cell[]){ bytes ? cell_integer((int64_t)request->sector)
						  : cell_null(),
					    cell_integer(bytes),
					    request->inserted == TIME_MIN ? cell_null()
									  : cell_integer(queue_ns),
					    cell_integer(service_ns) });
}

/* Requests that were merged into this one will have no issue of their own. */
static void absorb_merged(struct queue *queue, struct request *request)
{
	if (queue->requests.count == 1)
		return;
	for (uint64_t i = 1; i < min(request->sectors, (uint64_t)MAX_MERGED_SECTORS); i++) {
		struct request *part = map_get(&queue->requests, request->sector + i);

		if (!part || part->issued != TIME_MIN)
			continue;
		if (request->inserted == TIME_MIN || part->inserted < request->inserted)
			request->inserted = part->inserted;
		free(map_remove(&queue->requests, request->sector + i));
	}
}

static void start(const struct model *model, struct queue *queue, struct request *request,
		  const struct moment *now, enum term term, struct request seen)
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

static void on_event(struct observer *observer, const struct moment *now,
		     const struct meaning *meaning, struct thread *thread)
{
	if (meaning->family != FAMILY_BLOCK)
		return;
	struct io *io = container_of(observer, struct io, tallied.analysis.observer);
	const struct event *event = now->event;
	enum direction direction = direction_of(meaning, event);
	struct queue *queue = find_queue(io, now->track->machine,
					 operand_or(meaning, event, OPERAND_DEVICE, 0), direction);
	uint64_t sectors = (uint32_t)operand_or(meaning, event, OPERAND_SIZE, 0);
	/* A request without data has no meaningful sector, and its events differ on it. */
	uint64_t sector = sectors ? operand_or(meaning, event, OPERAND_SECTOR, 0) : -1;
	struct request *request = map_get(&queue->requests, sector);

	if (meaning->term == TERM_BLOCK_INSERT || meaning->term == TERM_BLOCK_ISSUE) {
		start(io->tallied.analysis.model, queue, request, now, meaning->term,
		      (struct request){ TIME_MIN, TIME_MIN, sector, sectors, sectors, thread,
					now->track });
	} else if (request && meaning->term == TERM_BLOCK_REQUEUE) {
		request->inserted =
			request->inserted == TIME_MIN ? request->issued : request->inserted;
		request->issued = TIME_MIN;
		request->is_requeued = true;
	} else if (request) {
		bool failed = operand_or(meaning, event, OPERAND_RESULT, 0);

		map_remove(&queue->requests, sector);
		if (sectors < request->sectors_left && !failed) {
			request->sectors_left -= sectors;
			free(map_get(&queue->requests, sector + sectors));
			map_put(&queue->requests, sector + sectors, request);
			return;
		}
		if (request->issued != TIME_MIN)
			count(io, now, request, queue->device, direction, failed);
		free(request);
	}
}

static struct error *begin(struct analysis *analysis)
{
	return tally_begin(tally_of(analysis), analysis);
}

static void fill(const struct grouping *grouping, const struct group *group, struct result *result,
		 struct cell *cells)
{
	const struct histogram *queue = &group->measures.parts[PART_QUEUE],
			       *service = &group->measures.parts[PART_SERVICE];

	cells[0] = cell_integer(group->measures.sums[SUM_BYTES]);
	cells[1] = queue->count ? cell_integer(queue->total) : cell_null();
	cells[2] = cell_mean(queue);
	cells[3] = cell_percentile(queue, 99);
	cells[4] = cell_integer(service->total);
	cells[5] = cell_mean(service);
	cells[6] = cell_percentile(service, 99);
	cells[7] = cell_integer(group->measures.sums[SUM_ERRORS]);
}

static void list_unfinished(struct tally *tally, const struct queue *queue)
{
	struct analysis *analysis = tally->analysis;

	map_for_each(entry, &queue->requests) {
		const struct request *request = entry->value;
		struct track *track =
			&analysis->query->timeline->tracks.items[request->track->index];
		struct moment end = { track_span(track).end, .track = track };
		struct sample sample = { { request->issued, end.time },
					 { queue->device, direction_names[queue->direction] },
					 request->thread,
					 NO_ID,
					 request->marks };

		if (request->issued != TIME_MIN &&
		    model_track_is_whole(analysis->model, track, false, request->issued) &&
		    model_is_whole(analysis->model, track->machine, FAMILY_BLOCK, request->issued))
			tally_list_unfinished(tally, &end, &sample);
	}
}

static struct error *finish(struct analysis *analysis)
{
	static const struct recipe recipe = { "block_rq_issue and block_rq_complete events",
					      "'block:block_rq_*'", "'block_rq_*'",
					      "'block_rq_*'" };

	if (!model_count(analysis->model, TERM_BLOCK_ISSUE) ||
	    !model_count(analysis->model, TERM_BLOCK_COMPLETE))
		return missing_events(analysis, &recipe);
	if (!model_count(analysis->model, TERM_BLOCK_INSERT))
		buffer_add_text(
			&analysis->result->footer,
			"There is no block_rq_insert event, so there are no queue times.\n");
	map_for_each(entry, &((struct io *)analysis)->queues)
		list_unfinished(tally_of(analysis), entry->value);
	tally_finish(tally_of(analysis));
	return NULL;
}

static void release(struct analysis *analysis)
{
	struct io *io = (struct io *)analysis;

	map_for_each(entry, &io->queues) {
		struct queue *queue = entry->value;

		map_for_each(request, &queue->requests)
			free(request->value);
		map_free(&queue->requests);
		free(queue);
	}
	map_free(&io->queues);
	tallied_release(analysis);
}

static const struct column columns[] = {
	{ "bytes", "Bytes", COLUMN_BYTES },
	{ "queue_ns", NULL, COLUMN_DURATION },
	{ "mean_queue_ns", "Mean queue", COLUMN_DURATION },
	{ "p99_queue_ns", NULL, COLUMN_DURATION },
	{ "service_ns", NULL, COLUMN_DURATION },
	{ "mean_service_ns", "Mean service", COLUMN_DURATION },
	{ "p99_service_ns", NULL, COLUMN_DURATION },
	{ "errors", "Errors", COLUMN_COUNT },
	{ NULL },
};

static const struct tally_spec spec = {
	.what = "block requests",
	.default_by = "device,direction",
	.keys = { { "device", BY_NAME }, { "direction", BY_SECOND_NAME } },
	.names = { { "device", "Device" }, { "direction", "Direction" } },
	.details = { { "sector", "Sector", COLUMN_ID },
		     { "bytes", "Size", COLUMN_BYTES },
		     { "queue_ns", "Queue", COLUMN_DURATION },
		     { "service_ns", "Service", COLUMN_DURATION } },
	.columns = columns,
	.has_statistics = true,
	.fill = fill,
};

const struct analysis_type io_analysis = {
	.name = "io",
	.size = sizeof(struct io),
	.families = FAMILY_BIT(FAMILY_BLOCK),
	.spec = &spec,
	.observer = { .event = on_event },
	.begin = begin,
	.finish = finish,
	.release = release,
};
