/* The numbered rules are those of layout.h. */
#include "formats/tracer/consumer.h"

#include <string.h>
#include <unistd.h>

/* Beyond any real position or time, and far from overflow. */
#define LIMIT (1ULL << 62)

static bool fail(struct ring_reader *reader, const char *problem)
{
	reader->problem = problem;
	return false;
}

bool weft_ring_open(struct ring_reader *reader, struct ring_header *header, int descriptor,
		    uint64_t file_size)
{
	*reader = (struct ring_reader){ header, descriptor };
	if (file_size < RING_HEADER_SIZE ||
	    memcmp(header->magic, RING_MAGIC, sizeof(header->magic)) != 0)
		return fail(reader, "this is not a ring");
	if (header->version != RING_VERSION)
		return fail(
			reader,
			"the ring is of a later version than this Weft reads, or of another byte order");
	uint32_t size = reader->size = *(volatile uint32_t *)&header->size;
	struct ring_progress *progress = &reader->progress;

	if (size & (size - 1) || size % SEGMENT_SIZE || size > LARGEST_RING_SIZE)
		return fail(reader, "the ring's size is not one that a ring can have");
	if (descriptor < 0 && size > file_size - RING_HEADER_SIZE)
		return fail(reader, "the ring is cut short");
	*progress = header->saved[atomic_load_explicit(&header->slot, memory_order_acquire) & 1];
	if (progress->time < header->created)
		progress->time = header->created;
	if (progress->chunk >= LIMIT || progress->time >= LIMIT || progress->stream_size >= LIMIT)
		return fail(reader, "the ring's record of what was drained is spoiled");
	return true;
}

static char *mapped_at(const struct ring_reader *reader, uint64_t position)
{
	return (char *)reader->header + RING_HEADER_SIZE + position % reader->size;
}

static bool fetch(struct ring_reader *reader, uint64_t position, void *into, size_t size)
{
	if (reader->descriptor < 0)
		return memcpy(into, mapped_at(reader, position), size);
	return pread(reader->descriptor, into, size,
		     (off_t)(RING_HEADER_SIZE + position % reader->size)) == (ssize_t)size ||
	       fail(reader, "the ring is cut short");
}

/* Rule 1, events: the commit is loaded first. */
static bool fetch_chunk(struct ring_reader *reader, uint64_t position, struct chunk *copy)
{
	if (position % 8 || position % SEGMENT_SIZE > CHUNK_CAPACITY)
		return fail(reader, "a chunk is out of place");
	if (reader->descriptor >= 0)
		return fetch(reader, position, copy, sizeof(*copy));
	struct chunk *chunk = (struct chunk *)mapped_at(reader, position);

	atomic_init(&copy->commit, atomic_load_explicit(&chunk->commit, memory_order_acquire));
	atomic_init(&copy->next, atomic_load_explicit(&chunk->next, memory_order_relaxed));
	copy->begin = chunk->begin;
	copy->dropped = chunk->dropped;
	copy->tid = chunk->tid;
	memcpy(copy->name, chunk->name, sizeof(copy->name));
	return true;
}

/* Rule 4, overwriting. */
static uint64_t load_floor(const struct ring_reader *reader)
{
	uint64_t floor;

	ring_fence(memory_order_acquire);
	if (reader->descriptor < 0 || pread(reader->descriptor, &floor, sizeof(floor),
					    offsetof(struct ring_header, floor)) != sizeof(floor))
		floor = atomic_load_explicit(&reader->header->floor, memory_order_relaxed);
	return floor;
}

/* Copies what is new in the chunk, but leaves the progress alone. */
static bool fetch_run(struct ring_reader *reader, struct chunk *chunk, struct ring_run *run,
		      void *events)
{
	const struct ring_progress *progress = &reader->progress;

	run->size = 0;
	if (!fetch_chunk(reader, progress->chunk, chunk))
		return false;
	uint64_t commit = atomic_load_explicit(&chunk->commit, memory_order_relaxed);
	uint64_t size = commit >> 32;

	if (size > CHUNK_CAPACITY - progress->chunk % SEGMENT_SIZE || size < progress->taken)
		return fail(reader, "a chunk's size is wrong");
	if (size == progress->taken)
		return true;
	run->begin = progress->taken ? progress->time : chunk->begin;
	run->end = chunk->begin + (uint32_t)(commit - chunk->begin);
	if (run->begin < progress->time || run->end < run->begin || run->end >= LIMIT ||
	    run->end - chunk->begin > CHUNK_SPAN_NS)
		return fail(reader, "a chunk's times are wrong");
	run->size = size - progress->taken;
	run->tid = chunk->tid;
	memcpy(run->name, chunk->name, sizeof(run->name) - 1);
	return fetch(reader, progress->chunk + sizeof(*chunk) + progress->taken, events, run->size);
}

static enum ring_status accept_run(struct ring_progress *progress, struct ring_run *run,
				   uint64_t dropped)
{
	run->dropped = dropped > progress->dropped ? dropped - progress->dropped : 0;
	progress->dropped += run->dropped;
	progress->taken += run->size;
	progress->time = run->end;
	return RING_TAKEN;
}

static void move_to(struct ring_progress *progress, uint64_t position)
{
	progress->chunk = position;
	progress->taken = 0;
}

/* Every segment begins with a chunk. */
static enum ring_status skip_segment(struct ring_reader *reader)
{
	move_to(&reader->progress, (reader->progress.chunk | (SEGMENT_SIZE - 1)) + 1);
	return RING_CORRUPT;
}

static enum ring_status abandon(struct ring_reader *reader)
{
	reader->problem = "the ring's head is out of range";
	reader->size = 0;
	return RING_CORRUPT;
}

static enum ring_status take_events(struct ring_reader *reader, struct ring_run *run, void *events)
{
	struct ring_progress *progress = &reader->progress;
	uint64_t head = atomic_load_explicit(&reader->header->head, memory_order_acquire);

	if (head >= LIMIT || head + SEGMENT_SIZE < progress->chunk)
		return abandon(reader);
	while (progress->chunk <= head) {
		struct chunk chunk;
		bool is_valid = fetch_run(reader, &chunk, run, events);
		uint64_t floor = load_floor(reader);

		if (progress->chunk < floor && floor < LIMIT) {
			move_to(progress, floor);
			run->was_overwritten = true;
			head = atomic_load_explicit(&reader->header->head, memory_order_acquire);
			continue;
		}
		if (head - progress->chunk >= reader->size)
			return abandon(reader);
		if (!is_valid)
			return skip_segment(reader);
		if (run->size)
			return accept_run(progress, run, chunk.dropped);
		if (progress->chunk == head)
			break;
		/* Rule 2, chunks. */
		uint32_t next = atomic_load_explicit(&chunk.next, memory_order_relaxed);

		if (next < sizeof(chunk) + progress->taken || next > SEGMENT_SIZE ||
		    next > head - progress->chunk) {
			reader->problem = "a chunk leads nowhere";
			return skip_segment(reader);
		}
		move_to(progress, progress->chunk + next);
	}
	return RING_EMPTY;
}

enum ring_status weft_ring_take(struct ring_reader *reader, struct ring_run *run, void *events)
{
	struct ring_progress *progress = &reader->progress;
	/* Rule 5, loss. */
	uint64_t dropped = atomic_load_explicit(&reader->header->dropped, memory_order_acquire);
	uint64_t time = atomic_load_explicit(&reader->header->dropped_at, memory_order_acquire);

	*run = (struct ring_run){ .previous_end = progress->time };
	enum ring_status status = reader->size ? take_events(reader, run, events) : RING_EMPTY;

	if (status != RING_EMPTY || (dropped <= progress->dropped && !run->was_overwritten))
		return status;
	run->size = 0;
	run->begin = run->end = time > progress->time && time < LIMIT ? time : progress->time;
	return accept_run(progress, run, dropped);
}

void weft_ring_release(struct ring_reader *reader)
{
	struct ring_header *header = reader->header;
	uint32_t slot = !(atomic_load_explicit(&header->slot, memory_order_relaxed) & 1);

	/* Rule 6, exactly once; and then rule 3, reuse. */
	header->saved[slot] = reader->progress;
	atomic_store_explicit(&header->slot, slot, memory_order_release);
	atomic_store_explicit(&header->tail, reader->progress.chunk, memory_order_release);
}

uint64_t weft_ring_backlog(const struct ring_reader *reader)
{
	uint64_t head = atomic_load_explicit(&reader->header->head, memory_order_relaxed);

	return reader->size && head > reader->progress.chunk ? head - reader->progress.chunk : 0;
}

int32_t weft_ring_writer(struct ring_reader *reader)
{
	uint64_t head = atomic_load_explicit(&reader->header->head, memory_order_acquire);
	struct chunk chunk;

	if (!reader->size || !fetch_chunk(reader, head, &chunk))
		return 0;
	return head != reader->progress.chunk || chunk.commit >> 32 != reader->progress.taken
		       ? chunk.tid
		       : 0;
}

static char *put_packet(struct ring_progress *progress, struct tracer_packet *packet, char *out,
			uint64_t begin, uint64_t end, size_t events_size)
{
	packet->begin = begin;
	packet->end = end;
	packet->content_bits = packet->packet_bits = 8 * (sizeof(*packet) + events_size);
	packet->number = progress->packets++;
	return (char *)mempcpy(out, packet, sizeof(*packet)) + events_size;
}

enum ring_status weft_ring_take_packets(struct ring_reader *reader,
					const struct tracer_packet *prototype, char *out,
					size_t *size)
{
	struct ring_progress *progress = &reader->progress;
	struct tracer_packet packet = *prototype;
	char *start = out + *size, *at = start, *events = start + sizeof(packet);
	struct ring_run run;
	enum ring_status status = weft_ring_take(reader, &run, events);

	if (status != RING_TAKEN)
		return status;
	packet.magic = 0xc1fc1fc1;
	packet.tid = run.tid;
	if (run.tid != prototype->tid)
		memcpy(packet.name, run.name, sizeof(packet.name));
	/* Skip a packet number to mark overwritten events, unless they precede the first packet. */
	progress->packets += run.was_overwritten && progress->packets;

	/*
	 * CTF shows a loss as a difference between two packets' counts, so the first needs one
	 * before it.
	 */
	bool needs_first = run.dropped && !progress->packets;

	if (run.dropped)
		memmove(events + (1 + needs_first) * sizeof(packet), events, run.size);
	if (needs_first)
		at = put_packet(progress, &packet, at, run.previous_end, run.previous_end, 0);
	packet.discarded = progress->dropped;
	if (run.dropped)
		at = put_packet(progress, &packet, at, run.begin, run.begin, 0);
	if (run.size || !run.dropped)
		at = put_packet(progress, &packet, at, run.begin, run.end, run.size);
	progress->stream_size += at - start;
	*size += at - start;
	return RING_TAKEN;
}
