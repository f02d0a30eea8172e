/*
 * Turns events into CTF packets, with the plans and the metadata of export/ctf.
 *
 * Unlike a merge, it declares every class before its first event, so the metadata can go first.
 *
 * Each ordered sequence of events, such as one ring's, goes to a pair of streams: one that every
 * CTF reader sees, and a side stream for loss and bookkeeping. Pairs are numbered from 0.
 */
#pragma once

#include "export/ctf/packets.h"
#include "record/common/host.h"
#include "record/output/sink.h"

struct packer {
	struct output_trace trace;
	struct output_clock clock;
	struct packet_writer packets;
	VECTOR(const struct output_class *) classes; /* By the recorded class's index. */
	uint32_t first_program_pair, pair_count;
	struct trace_files files;
	uint64_t events, bytes;
	struct arena arena;
};

/*
 * The timeline has one source. Each entry of @cpus gets a stream pair. If @programs is not NULL,
 * more pairs follow, for the events of programs, which have that stream class.
 */
void packer_init(struct packer *packer, struct timeline *timeline, const id_list *cpus,
		 const struct stream_class *programs);
void packer_free(struct packer *packer);
/* Fills in the preambles of packer.files, from the source as it is now. */
void packer_describe(struct packer *packer);

/* Declares the classes that the source has gained. @sink may be NULL. */
MUST_CHECK struct error *packer_update_classes(struct packer *packer, struct sink *sink);

/* Chooses a pair for a program's event, which is late if its thread was preempted in mid-event. */
uint32_t packer_program_pair(const struct packer *packer, const struct event *event);
void packer_add(struct packer *packer, uint32_t pair, const struct event *event);
/* Appends the pair's packets to @sink, if it has any. */
MUST_CHECK struct error *packer_flush(struct packer *packer, uint32_t pair, struct sink *sink);
/* Gives every stream an empty packet at @time, since readers ignore a file with no packet. */
MUST_CHECK struct error *packer_add_empty_packets(struct packer *packer, int64_t time,
						  struct sink *sink);
