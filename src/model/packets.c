#include "model/packets.h"

#include <xxhash.h>

enum {
	MAX_HEADER_DEPTH = 6
};

/* Only LTTng records headers. The first two are from its add-on modules. */
static const struct {
	const char *name;
	enum packet_direction direction;
} packet_events[] = {
	{ "inet_sock_local_out", PACKET_SENT },	  { "inet_sock_local_in", PACKET_RECEIVED },
	{ "net_dev_queue", PACKET_SENT },	  { "net_if_receive_skb", PACKET_RECEIVED },
	{ "netif_receive_skb", PACKET_RECEIVED },
};

enum packet_direction packet_direction(const struct event_class *class)
{
	const struct field *payload = class->scopes[SCOPE_PAYLOAD];

	if (!field_member(payload, "ack_seq") && !field_member(payload, "network_header"))
		return NOT_A_PACKET;
	for (size_t i = 0; i < ARRAY_SIZE(packet_events); i++)
		if (!strcmp(class->name, packet_events[i].name))
			return packet_events[i].direction;
	return NOT_A_PACKET;
}

/* Offloading leaves the checksum for later, and NAT changes the ports, so neither is in the key. */
static uint64_t key_of_segment(const struct field *header, struct view view)
{
	uint64_t flags = field_member_or(header, view, "flags", 0);

	/* The add-on modules give the whole word, as it is on the wire. */
	if (field_member(header, "check"))
		flags >>= 8;
	uint64_t numbers = field_member_or(header, view, "seq", 0) << 32 |
			   (uint32_t)field_member_or(header, view, "ack_seq", 0);

	return XXH3_64bits_withSeed(&numbers, sizeof(numbers), (uint8_t)flags);
}

/* Goes down through the variants of the network and transport headers. */
bool packet_segment_key(const struct event *event, uint64_t *key)
{
	const struct field *field = event->class->scopes[SCOPE_PAYLOAD];
	struct view view = event_view(event);

	for (int depth = 0; field && depth < MAX_HEADER_DEPTH; depth++) {
		if (field->kind != FIELD_STRUCT && field->kind != FIELD_VARIANT)
			break;
		view = field_view(field, view);
		if (field->kind == FIELD_VARIANT) {
			field = variant_choice(field, view);
		} else if (field_member(field, "ack_seq")) {
			*key = key_of_segment(field, view);
			return true;
		} else {
			field = field_member(field, "network_header")
					?: field_member(field, "transport_header");
		}
	}
	return false;
}
