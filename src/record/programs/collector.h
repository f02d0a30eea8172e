/*
 * Collects the events of programs that use libweft-tracer, for the recorder's rounds.
 *
 * All their rings are merged by time, so a recording's streams do not depend on its threads. The
 * events are gathered before the kernel's rings are drained, since they may cut the round short,
 * and are delivered after, when the kernel has told who their threads are.
 */
#pragma once

#include "record/kernel/drain.h"
#include "record/programs/members.h"

struct gathered {
	int64_t time;
	const struct event_class *class;
	struct member *member;
	uint32_t offset, size; /* In collector.payloads. */
	int32_t tid;
	char name[THREAD_NAME_SIZE];
};

struct ring_collector {
	struct members members;
	VECTOR(struct member_ring *) heap;
	VECTOR(struct gathered) gathered;
	struct buffer payloads;
	int64_t time;	    /* All up to this has been gathered. */
	bool names_threads; /* The kernel does not. */
	bool was_pressed;
	uint64_t events, lost, gaps;
	bool has_uncounted_gap;
};

/* Whether a ring is filling up. */
bool collector_is_pressed(struct ring_collector *collector);
/* Gathers about @size bytes at most, of what happened up to @time. Returns how far it got. */
int64_t collector_gather(struct ring_collector *collector, int64_t time, size_t size);
/* The packer and the watch must know the source's new classes by now. */
void collector_deliver(struct ring_collector *collector, struct drain *drain);
void collector_close(struct ring_collector *collector);
