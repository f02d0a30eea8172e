/*
 * Turns events into CTF packets, with the plans and the metadata of export/ctf.
 *
 * Unlike a merge, it declares every class before its first event, so the metadata can go first.
 */
#pragma once

#include "export/ctf/packets.h"
#include "record/host.h"
#include "record/output/sink.h"

struct packer {
	struct output_trace trace;
	struct output_clock clock;
	struct packet_writer packets;
	VECTOR(const struct output_class *) classes; /* By the recorded class's index. */
	uint32_t first_own_lane, lane_count;
	struct outline outline;
	uint64_t events, bytes;
	struct arena arena;
};

/*
 * The timeline has one source. Each of @lanes is the CPU of a run of events in time order. If @own
 * is not NULL, more lanes follow, for the events of programs, which have that stream class.
 */
void packer_init(struct packer *packer, struct timeline *timeline, const id_list *lanes,
		 const struct stream_class *own);
void packer_free(struct packer *packer);
/* Fills packer.outline, anew if the source has changed. */
void packer_describe(struct packer *packer);

/* Declares the classes that the source has gained. @sink may be NULL. */
MUST_CHECK struct error *packer_take_up(struct packer *packer, struct sink *sink);

/* The lane for a program's event, which may come late: its thread can be preempted in mid-event. */
uint32_t packer_own_lane(const struct packer *packer, const struct event *event);
void packer_add(struct packer *packer, uint32_t lane, const struct event *event);
/* Hands over the lane's packets, if it has any. */
MUST_CHECK struct error *packer_flush(struct packer *packer, uint32_t lane, struct sink *sink);
/* Gives every stream an empty packet at @time, since a file with none is no stream. */
MUST_CHECK struct error *packer_mark_all(struct packer *packer, int64_t time, struct sink *sink);
