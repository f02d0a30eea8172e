/* Events that show a packet's headers, by which two machines' records of it can be matched. */
#pragma once

#include "event/event.h"

enum packet_direction {
	PACKET_SENT,
	PACKET_RECEIVED,
	NOT_A_PACKET,
};

enum packet_direction packet_direction(const struct event_class *class);
/* A hash that is the same at both ends. False unless the packet is a TCP segment. */
bool packet_segment_key(const struct event *event, uint64_t *key);
