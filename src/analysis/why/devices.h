/* Finds what caused a device's interrupt: which disk, or who sent the packet. */
#pragma once

#include "analysis/why/history.h"

struct packet_origin {
	int64_t time;
	const struct trace *trace; /* NULL if it is not known. */
	uint32_t serial;	   /* Of the thread; 0 if an interrupt sent it. */
};

/* Starts zeroed. */
struct devices {
	uint8_t *directions;	/* By slot: enum packet_direction. */
	struct map cpus;	/* By machine and number. */
	struct in_flight *sent; /* The latest segments, by their keys; or NULL. */
	struct arena arena;
};

/* Adds to @wanted. */
void devices_init(struct devices *devices, const struct timeline *timeline, bool *wanted);
/* From observer.event. */
void devices_feed(struct devices *devices, const struct moment *now, const struct binding *binding,
		  const struct thread *thread);
/* For a wake-up that happens @now: the last disk to end a request on that CPU, after @since. */
bool devices_find_disk(struct devices *devices, const struct moment *now, int64_t since,
		       uint32_t *device);
/* For a wake-up that happens @now: when and by whom the packet being received was sent. */
struct packet_origin devices_find_origin(struct devices *devices, const struct moment *now);
void devices_free(struct devices *devices);
