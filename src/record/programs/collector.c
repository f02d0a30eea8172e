#include "record/programs/collector.h"

#include "event/heap.h"

#define LARGEST_BACKLOG (1U << 20)

bool collector_is_filling_up(struct ring_collector *collector)
{
	vector_for_each(process, &collector->processes.list) {
		process_find_rings(&collector->processes, *process);
		vector_for_each(each, &(*process)->rings) {
			const struct ring_reader *reader = &(*each)->reader;

			if (reader->header &&
			    weft_ring_backlog(reader) > min(reader->size / 8, LARGEST_BACKLOG))
				return true;
		}
	}
	return false;
}

/* Drops the rest of a corrupt run, and leaves a gap in its place. */
static void discard_run(struct ring_collector *collector, struct process_ring *ring,
			const char *problem)
{
	process_warn_corrupt(&collector->processes, ring->process, problem);
	ring->position = ring->run.size = 0;
	ring->run.dropped = 0;
	ring->run.begin = ring->run.end = clock_now(CLOCK_MONOTONIC);
	ring->time = collector->time;
	ring->has_gap = true;
}

static void load_run(struct ring_collector *collector, struct process_ring *ring)
{
	struct ring_run *run = &ring->run;
	enum ring_status status =
		ring->reader.header ? weft_ring_take(&ring->reader, run,
						     buffer_reserve(&ring->events, CHUNK_CAPACITY))
				    : RING_EMPTY;

	ring->position = 0;
	ring->time = TIME_MAX;
	if (status == RING_EMPTY) {
		run->size = 0;
		buffer_free(&ring->events);
		return;
	}
	weft_ring_release(&ring->reader);
	process_read_declarations(&collector->processes, ring->process);
	ring->has_gap = run->dropped || run->was_overwritten;
	ring->time = ring->has_gap ? max((int64_t)run->previous_end, collector->time)
				   : (int64_t)run->begin;
	if (status == RING_CORRUPT)
		discard_run(collector, ring, ring->reader.problem);
	else if ((int64_t)run->end > clock_now(CLOCK_MONOTONIC) + NS_PER_MS)
		discard_run(collector, ring, "its clock is ahead of ours");
}

/* Sets ring.time for what comes next. @previous is the time before it in the run. */
static void peek(struct ring_collector *collector, struct process_ring *ring, uint64_t previous)
{
	if (ring->position == ring->run.size) {
		load_run(collector, ring);
		previous = ring->run.begin;
		if (ring->has_gap || ring->time == TIME_MAX)
			return;
	}
	if (ring->run.size - ring->position < EVENT_HEADER_SIZE) {
		discard_run(collector, ring, "an event is cut short");
		return;
	}
	uint32_t low = load32(ring->events.data + ring->position + 2, false);

	ring->time = (int64_t)(previous + (uint32_t)(low - previous));
	if (ring->time > (int64_t)ring->run.end)
		discard_run(collector, ring, "an event's time is wrong");
}

static void gather(struct ring_collector *collector, const struct process_ring *ring,
		   const struct event_class *class, size_t offset)
{
	struct gathered_event *event = vector_add(&collector->gathered);

	*event = (struct gathered_event){
		ring->time,   class, ring->process, offset, collector->payloads.size - offset,
		ring->run.tid
	};
	memcpy(event->name, ring->run.name, sizeof(event->name));
	collector->time = max(collector->time, ring->time);
}

static void take_gap(struct ring_collector *collector, struct process_ring *ring)
{
	struct gap gap = { max((int64_t)ring->run.begin, ring->time), ring->run.dropped };
	size_t offset = collector->payloads.size;

	buffer_add(&collector->payloads, &gap, sizeof(gap));
	gather(collector, ring, collector->processes.classes.source->loss_class, offset);
	collector->lost += gap.events;
	collector->gaps++;
	collector->has_uncounted_gap |= !gap.events || ring->run.was_overwritten;
	ring->has_gap = false;
	peek(collector, ring, ring->run.begin);
}

static void take_event(struct ring_collector *collector, struct process_ring *ring)
{
	const struct traced_process *process = ring->process;
	const char *start = ring->events.data, *at = start + ring->position;
	uint16_t id = load16(at, false);
	const struct program_class *own =
		id < process->classes.count ? process->classes.items[id] : NULL;
	size_t offset = collector->payloads.size;

	at = own ? program_class_unpack(own, at + EVENT_HEADER_SIZE, start + ring->run.size,
					&collector->payloads)
		 : NULL;
	if (!at) {
		discard_run(collector, ring,
			    own ? "an event is cut short" : "an event is not declared");
		return;
	}
	gather(collector, ring, own->class, offset);
	collector->events++;
	ring->position = at - start;
	peek(collector, ring, ring->time);
}

static inline bool is_earlier(const struct process_ring *a, const struct process_ring *b)
{
	return a->time < b->time;
}

static void build_heap(struct ring_collector *collector)
{
	collector->heap.count = 0;
	vector_for_each(process, &collector->processes.list) {
		process_find_rings(&collector->processes, *process);
		vector_for_each(each, &(*process)->rings) {
			struct process_ring *ring = *each;

			if (!ring->has_gap && ring->position == ring->run.size)
				peek(collector, ring, 0);
			if (ring->time != TIME_MAX)
				vector_push(&collector->heap, ring);
		}
	}
	heap_build(collector->heap.items, collector->heap.count, is_earlier);
}

int64_t collector_gather(struct ring_collector *collector, int64_t time, size_t size)
{
	build_heap(collector);
	while (collector->heap.count && collector->heap.items[0]->time <= time) {
		struct process_ring *ring = collector->heap.items[0];

		if (collector->payloads.size +
			    collector->gathered.count * sizeof(struct gathered_event) >
		    size)
			return min(max(collector->time, ring->time - 1), time - 1);
		if (ring->has_gap)
			take_gap(collector, ring);
		else
			take_event(collector, ring);
		heap_replace(collector->heap.items, collector->heap.count, 0, ring, is_earlier);
	}
	return collector->time = time;
}

static void add_code(struct traced_process *process, struct kernel_tasks *tasks, int32_t pid)
{
	/* If the kernel records maps, the tracer's would only repeat them. */
	if (!tasks->wants_maps && !process->space)
		process->space = address_space_create(&tasks->journal, process->since, pid, NULL);
	vector_for_each(map, &process->new_code) {
		address_space_add_map(process->space, *map);
		free((char *)map->path);
	}
	process->new_code.count = 0;
}

/* Gives @event the recording's ids for the thread. */
static void set_thread_ids(const struct ring_collector *collector,
			   const struct gathered_event *from, struct kernel_tasks *tasks,
			   struct event *event)
{
	struct traced_process *process = from->process;

	event->tid = from->tid > 0 ? from->tid : NO_ID;
	event->pid = process->pid > 0 ? process->pid : NO_ID;
	if (process->namespace)
		tasks_translate_inner_ids(tasks, process->namespace, event);
	if (collector->names_threads && event->tid != NO_ID)
		tasks_name(tasks, event, from->name);
	if (tasks->translates_ids)
		tasks_translate(tasks, event, NO_ID);
	if (process->new_code.count && event->pid != NO_ID)
		add_code(process, tasks, event->pid);
}

void collector_deliver(struct ring_collector *collector, struct drain *drain)
{
	const struct gathered_event *known = NULL;
	struct event event = { .cpu = NO_ID };

	vector_for_each(each, &collector->gathered) {
		event.time = each->time;
		event.class = each->class;
		event.data = (const uint8_t *)collector->payloads.data + each->offset;
		event.size = each->size;
		if (event_is_gap(&event)) {
			event.tid = event.pid = NO_ID;
			known = NULL;
		} else if (!known || each->tid != known->tid || each->process != known->process) {
			set_thread_ids(collector, known = each, drain->tasks, &event);
		}
		drain_add_event(drain, packer_program_pair(drain->packer, &event), &event);
	}
	collector->gathered.count = collector->payloads.size = 0;
	processes_prune(&collector->processes, collector->time);
}

void collector_close(struct ring_collector *collector)
{
	processes_free(&collector->processes);
	vector_free(&collector->heap);
	vector_free(&collector->gathered);
	buffer_free(&collector->payloads);
}
