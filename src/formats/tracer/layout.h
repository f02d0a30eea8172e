/*
 * What libweft-tracer shares with those who collect its events. A crash leaves these files on disk,
 * so they are a stored format. All is in the host's byte order, and the same for 32 and 64 bits.
 *
 * Each process has a folder, with a file for each ring. A ring is a header and a power of two of
 * segments. A segment holds chunks, and a chunk holds events of one thread, exactly as they go into
 * a CTF packet. Positions count bytes from the ring's creation, and never wrap. A ring of zeros is
 * valid: it has one empty chunk. Ring 0 has no segments. It counts the events that found no ring,
 * and goes on with a process_header and the declarations.
 *
 * Why it is correct
 *
 * A ring has one writer at a time. Threads pass it on through a claim, which is given up with
 * release and taken with acquire. A signal handler that interrupts an event takes another ring, so
 * reserve and commit nest, and what the handler commits does not depend on what it interrupted.
 *
 * 1. Events. The writer fills in an event, and then stores chunk.commit with release. The consumer
 *    loads it with acquire, and copies no more than it says. Size and time are one word, so they
 *    agree. Wherever the writer is killed, commit covers all completed events and no other.
 * 2. Chunks. The writer stores the last commit of a chunk, its @next, and the new chunk's header,
 *    and then @head with release. The consumer loads @head with acquire *before* a commit: so if
 *    the chunk is not the head, that commit is its last.
 * 3. Reuse. The consumer copies, and then stores @tail with release. The writer loads it with
 *    acquire before it enters a segment, and enters only one that is wholly behind it.
 * 4. Overwriting skips that check, and is a sequence lock instead. The writer raises @floor, has a
 *    release fence, and then writes. The consumer copies, has an acquire fence, and then loads
 *    @floor. If it copied any new byte it sees the new floor, and throws the copy away.
 * 5. Loss. A writer that drops an event ends its chunk, so each loss lies between two chunks, and
 *    the later one has the count. Until there is one, @dropped and @dropped_at tell. The consumer
 *    loads them with acquire before @head, so it has seen every event that came before them.
 * 6. Exactly once. After appending to the CTF stream, the consumer writes its progress and the
 *    stream's size into the unused one of two slots, and then flips @slot with release. Whoever
 *    comes after a crash takes that much of the stream, and the ring from that progress on.
 * 7. Declarations. The process writes them to ring 0, stores @declarations_size with release, and
 *    only then turns an event's switch on. The writer loads the switch with acquire before it
 *    commits, and the consumer loads the size after the commit: so it knows every id that it meets.
 *    A ring is published in the same way, by @ring_count, once its header is whole.
 *
 * Versions
 *
 * The magic and the version begin a ring of any version. A change to the files takes a new
 * RING_VERSION, and one to the switchboard a new SWITCHBOARD_NAME. A later Weft goes on reading the
 * earlier ones, and an earlier one says that it cannot. A kind of declaration may be added with no
 * new version, since readers pass over those that they do not know.
 */
#pragma once

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

#define RING_MAGIC "weftring"
#define RING_VERSION 1
/* CTF readers pass over names with a dot. */
#define RING_FILE ".ring-%u"
#define STREAM_FILE "stream-%u"
#define TRACER_NAME "weft-tracer"

enum {
	RING_HEADER_SIZE = 4096,
	SEGMENT_SIZE = 64 << 10,
	SMALLEST_RING = 4 * SEGMENT_SIZE,
	LARGEST_RING_SIZE = 1 << 30,
	MAX_RINGS = 4096,
	MAX_EVENT_TYPES = 16384,
	MAX_DECLARATIONS_SIZE = 8 << 20,
	THREAD_NAME_SIZE = 16,
	/* A 16-bit id, and the low 32 bits of CLOCK_MONOTONIC. Nothing in an event is padded. */
	EVENT_HEADER_SIZE = 6,
};

/* A chunk's events are less than this after its begin, so 32 bits tell their times. */
#define CHUNK_SPAN_NS (1ULL << 31)

struct chunk {
	_Alignas(8) _Atomic uint64_t commit; /* Its events' size << 32 | the last one's time. */
	uint64_t begin;
	uint64_t dropped;      /* By this ring, before it. */
	_Atomic uint32_t next; /* The distance to the next one. */
	int32_t tid;
	char name[THREAD_NAME_SIZE];
};

#define CHUNK_CAPACITY (SEGMENT_SIZE - sizeof(struct chunk))

/* ThreadSanitizer knows no fences. Only overwriting needs them, which it would call a race. */
#ifdef __SANITIZE_THREAD__
#define ring_fence(order) atomic_signal_fence(order)
#else
#define ring_fence(order) atomic_thread_fence(order)
#endif

/* How far a ring has been consumed. */
struct ring_progress {
	_Alignas(8) uint64_t chunk; /* Its position. */
	uint64_t taken;		    /* Bytes of its events. */
	uint64_t time, dropped;
	uint64_t packets, stream_size;
};

struct ring_header {
	char magic[8];
	uint32_t version;
	uint32_t size; /* Of the segments. */
	uint64_t created;

	_Alignas(128) _Atomic uint64_t head; /* The position of the newest chunk. */
	_Atomic uint64_t floor;		     /* What is before it may have been overwritten. */
	_Atomic uint64_t dropped, dropped_at;

	_Alignas(128) _Atomic uint64_t tail;
	_Atomic uint32_t slot;
	struct ring_progress saved[2];
};

/* The start of ring 0. The process holds flock() on that file for as long as it has it mapped. */
struct process_header {
	struct ring_header ring;
	int32_t pid; /* Like the ids of threads, in its own namespace. */
	uint32_t namespace;
	/* Each is stored with release, once what it counts is in the files. */
	_Atomic uint32_t ring_count, declarations_size;
};

_Static_assert(sizeof(struct chunk) == 48 && sizeof(struct process_header) == 512 &&
		       offsetof(struct ring_header, saved) == 272 &&
		       offsetof(struct process_header, pid) == 384,
	       "version 1");

/*
 * Declarations follow each other from RING_HEADER_SIZE on, unpadded. Each begins with its size in
 * 32 bits and its kind in 8. Names end with a zero byte.
 */
enum declaration_kind {
	/*
	 * Its name; then for each field an enum weft_tracer_type in 8 bits and a name. After an
	 * enumeration come a count in 32 bits, and that many values in 64 with their names. Events
	 * are numbered from 0.
	 */
	DECLARES_EVENT = 1,
	DECLARES_CODE, /* A struct loaded_code, and a path. */
};

struct loaded_code {
	uint64_t since, start, size, offset;
	uint8_t build_id[24]; /* 20 are used. */
};

enum when_full {
	FULL_DROPS,
	FULL_OVERWRITES,
	FULL_WAITS,
};

/* Its maker holds flock() on @folder, unless it is the process itself. */
struct trace_request {
	uint32_t when_full;
	uint32_t ring_size; /* 0 for the default. */
	uint32_t is_own;    /* The process made it, and drains its own rings. */
	char folder[3072];
	char globs[4096]; /* With commas. Empty for all. */
};

enum event_switch {
	SWITCH_OFF,
	SWITCH_ON,
	SWITCH_ASK, /* The next to emit it looks at the request, and sets all the switches. */
};

/*
 * Every process that has declared an event keeps this in a sealed memfd, which only its own user
 * and root can open, through /proc. To turn it on: write the request, make @serial odd, and set
 * all switches to SWITCH_ASK. To turn it off: make @serial even, and set them to SWITCH_OFF.
 */
struct switchboard {
	_Atomic uint8_t switches[MAX_EVENT_TYPES];
	_Atomic uint32_t serial;
	struct trace_request request;
};

_Static_assert(offsetof(struct switchboard, request.globs) == 19472 &&
		       sizeof(struct switchboard) == 23568,
	       "version 1");

#define SWITCHBOARD_NAME TRACER_NAME "-1"
/* Names the folder of a recorder, for the programs that it starts. */
#define COLLECTOR_VARIABLE "WEFT_COLLECTOR"
