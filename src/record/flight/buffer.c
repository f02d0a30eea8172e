#include "record/flight/buffer.h"

#include <sys/mman.h>

/* The file number of a frame that ends a round. The frame holds a time. */
#define END_OF_ROUND UINT32_MAX

struct flight_frame {
	uint32_t file, size;
};

/* How much of @size bytes at @position comes before the memory's end. */
static size_t first_part(const struct flight_buffer *flight, uint64_t position, size_t size)
{
	return min(size, flight->size - position % flight->size);
}

static void get(const struct flight_buffer *flight, uint64_t position, void *data, size_t size)
{
	size_t first = first_part(flight, position, size);

	memcpy(mempcpy(data, flight->memory + position % flight->size, first), flight->memory,
	       size - first);
}

static void put(struct flight_buffer *flight, const void *data, size_t size)
{
	size_t first = first_part(flight, flight->head, size);

	memcpy(flight->memory + flight->head % flight->size, data, first);
	memcpy(flight->memory, (const char *)data + first, size - first);
	flight->head += size;
}

static void drop_oldest_round(struct flight_buffer *flight)
{
	struct flight_frame frame;

	do {
		get(flight, flight->tail, &frame, sizeof(frame));
		flight->tail += sizeof(frame) + frame.size;
	} while (frame.file != END_OF_ROUND);
	get(flight, flight->tail - frame.size, &flight->horizon, sizeof(flight->horizon));
}

/* The journal's lines are not read back, but take their room so that the journal is bounded too. */
static struct error *append(struct sink *sink, uint32_t file, const void *data, size_t size)
{
	struct flight_buffer *flight = container_of(sink, struct flight_buffer, sink);
	uint64_t end = flight->head + sizeof(struct flight_frame) + size;

	flight->skips_round |= end - flight->round_start > flight->size;
	if (flight->skips_round)
		return NULL;
	while (end - flight->tail > flight->size)
		drop_oldest_round(flight);
	put(flight, &(struct flight_frame){ file, size }, sizeof(struct flight_frame));
	put(flight, data, size);
	return NULL;
}

static struct error *end_round(struct sink *sink, int64_t time)
{
	struct flight_buffer *flight = container_of(sink, struct flight_buffer, sink);

	if (flight->head != flight->round_start)
		append(sink, END_OF_ROUND, &time, sizeof(time));
	if (flight->skips_round) {
		flight->tail = flight->head;
		flight->horizon = time;
		flight->skips_round = false;
	}
	flight->round_start = flight->head;
	flight->latest = time;
	return NULL;
}

static struct error *close_flight(struct sink *sink)
{
	struct flight_buffer *flight = container_of(sink, struct flight_buffer, sink);

	munmap(flight->memory, flight->size);
	free(flight);
	return NULL;
}

struct error *flight_open(size_t size, struct flight_buffer **flight)
{
	char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		return error_errno("--flight: cannot have %zu MiB", size >> 20);
	/* Huge pages make the fork for a snapshot quick. */
	madvise(memory, size, MADV_HUGEPAGE);
	*flight = xmalloc(sizeof(**flight));
	**flight = (struct flight_buffer){
		{ append, end_round, close_flight }, memory, size, .horizon = INT64_MIN
	};
	return NULL;
}

struct error *flight_replay(const struct flight_buffer *flight, struct sink *sink)
{
	struct flight_frame frame;

	for (uint64_t at = flight->tail; at < flight->head; at += frame.size) {
		get(flight, at, &frame, sizeof(frame));
		at += sizeof(frame);
		if (frame.file < FIRST_STREAM_FILE || frame.file == END_OF_ROUND)
			continue;
		size_t first = first_part(flight, at, frame.size);

		TRY(sink->append(sink, frame.file, flight->memory + at % flight->size, first));
		TRY(sink->append(sink, frame.file, flight->memory, frame.size - first));
	}
	return NULL;
}
