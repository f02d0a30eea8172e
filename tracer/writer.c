/* Reserves and commits events. The numbered rules are those of layout.h. */
#include <errno.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "internal.h"

#define unlikely(condition) __builtin_expect(!!(condition), 0)
#define SLOW __attribute__((noinline, cold))

enum {
	MAX_DEPTH = 4,
	WAIT_NS = 100000,
	CHECK_INTERVAL_NS = 100000000,
};

/* Other TLS models may allocate at a thread's first use, which a signal handler must not do. */
static _Thread_local __attribute__((tls_model("initial-exec"))) struct {
	/* Events begun and not committed. A handler leaves it as it found it. */
	volatile unsigned depth;
	struct tracer_writer *writers[MAX_DEPTH];
} self;

static void set_depth(unsigned depth)
{
	atomic_signal_fence(memory_order_seq_cst);
	self.depth = depth;
	atomic_signal_fence(memory_order_seq_cst);
}

static bool is_current(const struct tracer_writer *writer)
{
	return writer && writer->generation == atomic_load_explicit(&weft_tracer.generation,
								    memory_order_relaxed);
}

static enum event_switch switch_of(const struct weft_tracer_event *event)
{
	return __atomic_load_n(event->is_on, __ATOMIC_ACQUIRE);
}

static SLOW void count_dropped_without_ring(void)
{
	struct process_header *process = weft_tracer.pid == getpid() ? weft_tracer.process : NULL;

	if (!process)
		return;
	atomic_store(&process->ring.dropped_at, clock_ns(CLOCK_MONOTONIC));
	atomic_fetch_add(&process->ring.dropped, 1);
}

/* Claims the lowest free writer, so that short-lived threads reuse a few rings. */
static struct tracer_writer *claim_writer(void)
{
	for (uint32_t i = 0; i < MAX_RINGS - 1; i++) {
		struct tracer_writer *writer = &weft_tracer.writers[i];

		if (atomic_load_explicit(&writer->is_claimed, memory_order_relaxed) ||
		    atomic_exchange_explicit(&writer->is_claimed, true, memory_order_acquire))
			continue;
		for (uint32_t count = weft_tracer.writer_count; count <= i;)
			atomic_compare_exchange_weak(&weft_tracer.writer_count, &count, i + 1);
		writer->limit = writer->at;
		writer->tid = gettid();
		prctl(PR_GET_NAME, writer->name);
		pthread_setspecific(weft_tracer.thread_exit, writer);
		return writer;
	}
	return NULL;
}

/* Signals stay blocked for what is left of the thread, or a handler would claim a ring for ever. */
void weft_writers_release(void *unused)
{
	sigset_t all;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, NULL);
	for (unsigned depth = 0; depth < MAX_DEPTH; depth++)
		if (self.writers[depth])
			atomic_store_explicit(&self.writers[depth]->is_claimed, false,
					      memory_order_release);
	weft_writers_forget();
}

void weft_writers_forget(void)
{
	memset(self.writers, 0, sizeof(self.writers));
}

/* Under the lock. */
static bool attach_new_ring(struct tracer_writer *writer)
{
	if (writer->ring)
		munmap(writer->ring, RING_HEADER_SIZE + writer->size);
	writer->ring = weft_folder_add_ring(&writer->size);
	if (!writer->ring)
		return false;
	writer->chunk = (struct chunk *)((char *)writer->ring + RING_HEADER_SIZE);
	writer->at = writer->limit = (char *)(writer->chunk + 1);
	writer->head = writer->dropped = 0;
	writer->has_tsc = weft_clock_has_tsc();
	writer->when_full = weft_tracer.request.when_full;
	writer->generation = weft_tracer.generation;
	return true;
}

/* Returns NULL if the event is off, or has been counted as lost. */
static SLOW struct tracer_writer *prepare_writer(const struct weft_tracer_event *event,
						 unsigned depth)
{
	struct tracer_writer **writer = &self.writers[depth];
	struct caller_state saved;

	/* The pid differs in a child that was made without fork()'s handlers. */
	if (switch_of(event) == SWITCH_OFF || weft_tracer.pid != getpid())
		return NULL;
	if (switch_of(event) == SWITCH_ON && !*writer && is_current(*writer = claim_writer()))
		return *writer;
	weft_lock(&saved);
	if (switch_of(event) == SWITCH_ASK)
		weft_session_update();
	bool is_on = switch_of(event) == SWITCH_ON;
	bool is_ready = is_on && (*writer || (*writer = claim_writer())) &&
			(is_current(*writer) || attach_new_ring(*writer));

	weft_unlock(&saved);
	if (is_on && !is_ready)
		count_dropped_without_ring();
	return is_ready ? *writer : NULL;
}

/* Stops tracing if the recorder has gone, since one that is killed cannot turn us off. */
static void check_collector(struct tracer_writer *writer)
{
	struct caller_state saved;

	if (weft_tracer.drains_itself || writer->clock.last < writer->next_check)
		return;
	writer->next_check = writer->clock.last + CHECK_INTERVAL_NS;
	weft_lock(&saved);
	if (is_current(writer) && !weft_is_locked(weft_tracer.request.folder))
		weft_session_stop();
	weft_unlock(&saved);
}

static void sleep_briefly(struct tracer_writer *writer)
{
	int error_number = errno, cancel_state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	nanosleep(&(struct timespec){ 0, WAIT_NS }, NULL);
	pthread_setcancelstate(cancel_state, NULL);
	errno = error_number;
	thread_clock_read(&writer->clock, writer->has_tsc);
}

static bool enter_segment(struct tracer_writer *writer, uint64_t position)
{
	struct ring_header *ring = writer->ring;

	if (position < writer->size)
		return true;
	uint64_t floor = position + SEGMENT_SIZE - writer->size;

	/* Rule 3, reuse. */
	while (atomic_load_explicit(&ring->tail, memory_order_acquire) < floor) {
		check_collector(writer);
		if (writer->when_full == FULL_OVERWRITES)
			break;
		if (writer->when_full == FULL_DROPS || !is_current(writer) ||
		    weft_tracer.cannot_drain)
			return false;
		sleep_briefly(writer);
	}
	/* Rule 4, overwriting. */
	atomic_store_explicit(&ring->floor, floor, memory_order_relaxed);
	ring_fence(memory_order_release);
	return true;
}

/* Rule 5, loss. */
static bool drop_event(struct tracer_writer *writer)
{
	writer->limit = writer->at;
	atomic_store_explicit(&writer->ring->dropped_at, writer->clock.last, memory_order_release);
	atomic_store_explicit(&writer->ring->dropped, ++writer->dropped, memory_order_release);
	return false;
}

static SLOW bool open_chunk(struct tracer_writer *writer, size_t size)
{
	uint64_t position = (writer->head + (writer->at - (char *)writer->chunk) + 7) & ~7ULL;

	if (size > CHUNK_CAPACITY - EVENT_HEADER_SIZE)
		return drop_event(writer);
	if (position % SEGMENT_SIZE + EVENT_HEADER_SIZE + size > CHUNK_CAPACITY)
		position += SEGMENT_SIZE - position % SEGMENT_SIZE;
	if (position % SEGMENT_SIZE == 0 && !enter_segment(writer, position))
		return drop_event(writer);
	char *start = (char *)writer->ring + RING_HEADER_SIZE + position % writer->size;
	struct chunk *chunk = (struct chunk *)start;

	atomic_store_explicit(&chunk->commit, 0, memory_order_relaxed);
	chunk->begin = writer->begin = writer->clock.last;
	chunk->dropped = writer->dropped;
	chunk->tid = writer->tid;
	memcpy(chunk->name, writer->name, sizeof(chunk->name));
	/* Rule 2, chunks. */
	atomic_store_explicit(&writer->chunk->next, position - writer->head, memory_order_relaxed);
	atomic_store_explicit(&writer->ring->head, position, memory_order_release);
	writer->head = position;
	writer->chunk = chunk;
	writer->at = (char *)(chunk + 1);
	writer->limit = start + SEGMENT_SIZE - position % SEGMENT_SIZE;
	return true;
}

static inline bool has_room(const struct tracer_writer *writer, size_t size, uint64_t now)
{
	return size + EVENT_HEADER_SIZE <= (size_t)(writer->limit - writer->at) &&
	       now - writer->begin < CHUNK_SPAN_NS;
}

void *weft_tracer_reserve(const struct weft_tracer_event *event, size_t size)
{
	unsigned depth = self.depth;

	if (unlikely(depth >= MAX_DEPTH)) {
		count_dropped_without_ring();
		return NULL;
	}
	set_depth(depth + 1);
	struct tracer_writer *writer = self.writers[depth];

	if (unlikely(switch_of(event) != SWITCH_ON || !is_current(writer)))
		writer = prepare_writer(event, depth);
	if (unlikely(!writer) ||
	    unlikely(!has_room(writer, size, thread_clock_read(&writer->clock, writer->has_tsc)) &&
		     !open_chunk(writer, size))) {
		set_depth(depth);
		return NULL;
	}
	uint16_t id = event->id;
	uint32_t time = writer->clock.last;

	return weft__put(weft__put(writer->at, &id, sizeof(id)), &time, sizeof(time));
}

void weft_tracer_commit(void *end)
{
	unsigned depth = self.depth - 1;
	struct tracer_writer *writer = self.writers[depth];
	uint64_t size = (char *)end - (char *)(writer->chunk + 1);

	writer->at = end;
	/* Rule 1, events. */
	atomic_store_explicit(&writer->chunk->commit, size << 32 | (uint32_t)writer->clock.last,
			      memory_order_release);
	set_depth(depth);
}
