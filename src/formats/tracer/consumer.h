/*
 * Takes events out of a ring, and trusts nothing in it.
 *
 * The tracer's own thread, the recorder and the reader of what a crash left all use it. So, like
 * all here but traces.c, it is also part of libweft-tracer, and needs only libc.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "formats/tracer/layout.h"

struct ring_reader {
	struct ring_header *header; /* Mapped, with the segments after it; or else a copy. */
	int descriptor;		    /* To read the segments from; -1 if they are mapped. */
	uint32_t size;
	struct ring_progress progress;
	const char *problem;
};

/* Consecutive events of one thread, perhaps none, and what is missing before them. */
struct ring_run {
	uint64_t begin, end;
	uint32_t size;
	int32_t tid;
	char name[THREAD_NAME_SIZE];
	uint64_t previous_end; /* What is missing lies between this and @begin. */
	uint64_t dropped;
	bool was_overwritten;
};

enum ring_status {
	RING_TAKEN,
	RING_EMPTY,
	RING_CORRUPT, /* See reader.problem. It goes on at the next segment that it can find. */
};

/* Goes on from the saved progress. @file_size is the ring's. On failure, see reader.problem. */
bool weft_ring_open(struct ring_reader *reader, struct ring_header *header, int descriptor,
		    uint64_t file_size);
/* Copies the next run into @events, which has room for CHUNK_CAPACITY bytes. */
enum ring_status weft_ring_take(struct ring_reader *reader, struct ring_run *run, void *events);
/* Saves the progress, and lets the writer have the room. */
void weft_ring_release(struct ring_reader *reader);
/* Roughly, the bytes that have not been taken. */
uint64_t weft_ring_backlog(const struct ring_reader *reader);
/* The thread that wrote last, if there is anything to take; else 0. */
int32_t weft_ring_writer(struct ring_reader *reader);

/* As tracer/metadata.c declares it. */
struct __attribute__((packed)) tracer_packet {
	uint32_t magic, stream;
	uint64_t begin, end;
	uint32_t content_bits, packet_bits;
	uint64_t number, discarded;
	int32_t pid, tid;
	uint32_t namespace;
	char name[THREAD_NAME_SIZE];
};

/* The most that one run becomes. */
#define MAX_PACKETS_SIZE (3 * sizeof(struct tracer_packet) + CHUNK_CAPACITY)

/*
 * Takes the next run as CTF packets, and adds their size to @size. @prototype has the ids of the
 * stream and the process. If it has a thread's id too, it has that thread's newest name.
 */
enum ring_status weft_ring_take_packets(struct ring_reader *reader,
					const struct tracer_packet *prototype, char *out,
					size_t *size);
