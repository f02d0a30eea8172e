/*
 * Resynchronizes a stream that has no packets, such as Zephyr's from a serial line. An offset
 * counts as the start of an event if several events from there have known ids and rising times.
 */
#pragma once

#include "formats/ctf/events.h"
#include "formats/ctf/packet.h"

/* Whether @packet is simply the rest of its file. */
static inline bool ctf_is_unframed(const struct ctf_packet *packet)
{
	return !(packet->framing.roles & (CTF_ROLE(CTF_PACKET_SIZE) | CTF_ROLE(CTF_CONTENT_SIZE) |
					  CTF_ROLE(CTF_TIMESTAMP)));
}

/* The result of decoding a few events from some offset. */
struct ctf_probe {
	unsigned count;	    /* How many were decoded. */
	bool is_unreadable; /* The one after them is not an event. */
	bool rises;	    /* Their times rise, by plausible steps. */
	bool is_in_sync;
	uint64_t first, second, last; /* Their clock values. */
	uint64_t first_end;	      /* The offset after the first. */
};

/* These take offsets in @file, whose one packet begins at 0, and leave @reader as it is. */
struct ctf_probe ctf_probe_events(const struct ctf_event_reader *reader, const struct file *file,
				  uint64_t offset);
/*
 * Advances @offset to where the events are in sync. If there is no such place, is_in_sync is false
 * in the result.
 */
struct ctf_probe ctf_find_events(const struct ctf_event_reader *reader, const struct file *file,
				 uint64_t *offset);
bool ctf_only_zeros_follow(const struct file *file, uint64_t offset);
