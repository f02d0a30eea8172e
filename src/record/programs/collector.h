/*
 * Collects the events of programs that use libweft-tracer, for the recorder's rounds.
 *
 * All their rings are merged by time, so the number of streams does not depend on the number of
 * threads. The events are gathered before the kernel's rings are drained, since they may cut the
 * round short. They are delivered afterward, when the kernel's records have named their threads.
 */
#pragma once

#include "record/kernel/drain.h"
#include "record/programs/processes.h"

struct gathered_event {
	int64_t time;
	const struct event_class *class;
	struct traced_process *process;
	uint32_t offset, size; /* In collector.payloads. */
	int32_t tid;
	char name[THREAD_NAME_SIZE];
};

struct ring_collector {
	struct traced_processes processes;
	VECTOR(struct process_ring *) heap;
	VECTOR(struct gathered_event) gathered;
	struct buffer payloads;
	int64_t time;	    /* All up to this has been gathered. */
	bool names_threads; /* Set if there are no kernel records to name them. */
	bool was_filling_up;
	uint64_t events, lost, gaps;
	bool has_uncounted_gap;
};

bool collector_is_filling_up(struct ring_collector *collector);
/* Gathers about @size bytes at most, of what happened up to @time. Returns how far it got. */
int64_t collector_gather(struct ring_collector *collector, int64_t time, size_t size);
/* The packer and the watch must know the source's new classes by now. */
void collector_deliver(struct ring_collector *collector, struct drain *drain);
void collector_close(struct ring_collector *collector);
