/*
 * Finding events again in a stream that has no packets, such as Zephyr's from a serial line. Only
 * the events themselves can show where one begins: several in a row have known ids and rising
 * times.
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

/* What a few events from some place on look like. */
struct ctf_probe {
	unsigned count;	    /* Of those that could be read. */
	bool is_unreadable; /* The one after them is not an event. */
	bool rises;	    /* Their times do, by believable steps. */
	bool is_in_sync;
	uint64_t first, second, last; /* Their clock values. */
	uint64_t first_end;	      /* The offset after the first. */
};

/* These take offsets in @file, whose one packet begins at 0, and leave @reader as it is. */
struct ctf_probe ctf_probe_events(const struct ctf_event_reader *reader, const struct file *file,
				  uint64_t offset);
/* Moves @offset on to where events are in step. The probe is not in step if there is no such place.
 */
struct ctf_probe ctf_find_events(const struct ctf_event_reader *reader, const struct file *file,
				 uint64_t *offset);
bool ctf_only_zeros_follow(const struct file *file, uint64_t offset);
