/* The method "packets": a TCP segment is sent before it arrives. */
#include "align/fit.h"
#include "align/methods.h"
#include "align/reader.h"
#include "align/sightings.h"

enum {
	MAX_HEADER_DEPTH = 6,
	SEGMENTS_PER_VIOLATION = 10,
};

enum direction {
	SENT,
	RECEIVED,
	NEITHER,
};

/* Only LTTng records headers. The first two are from its add-on modules. */
static const struct {
	const char *name;
	enum direction direction;
} packet_events[] = {
	{ "inet_sock_local_out", SENT },   { "inet_sock_local_in", RECEIVED },
	{ "net_dev_queue", SENT },	   { "net_if_receive_skb", RECEIVED },
	{ "netif_receive_skb", RECEIVED },
};

struct traffic {
	struct sightings segments[NEITHER];
	bool is_read;
};

static enum direction direction_of(const struct event_class *class)
{
	const struct field *payload = class->scopes[SCOPE_PAYLOAD];

	if (!field_member(payload, "ack_seq") && !field_member(payload, "network_header"))
		return NEITHER;
	for (size_t i = 0; i < ARRAY_SIZE(packet_events); i++)
		if (!strcmp(class->name, packet_events[i].name))
			return packet_events[i].direction;
	return NEITHER;
}

static bool is_packet(const struct meaning *meaning, const struct event_class *class)
{
	return direction_of(class) != NEITHER;
}

static uint64_t header_value(const struct field *header, struct view view, const char *name)
{
	const struct field *field = field_member(header, name);

	return field && field_is_integer(field) ? field_integer(field, view) : 0;
}

/* Offloading leaves the checksum for later, and NAT changes the ports, so neither is in the key. */
static uint64_t key_of_segment(const struct field *header, struct view view)
{
	uint64_t flags = header_value(header, view, "flags");

	/* The add-on modules give the whole word, as it is on the wire. */
	if (field_member(header, "check"))
		flags >>= 8;
	return key_mix(header_value(header, view, "seq") << 32 |
			       (uint32_t)header_value(header, view, "ack_seq"),
		       (uint8_t)flags);
}

/* Goes down through the variants of the network and transport headers. */
static bool find_segment(const struct event *event, uint64_t *key)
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

static bool declares_packets(const struct node *node)
{
	vector_for_each(class, &node->source->classes)
		if (direction_of(*class) != NEITHER)
			return true;
	return false;
}

/* Of segments that look alike, the first to arrive was sent no earlier than the first. */
static void read_traffic(const struct graph *graph, const struct node *node,
			 struct traffic *traffic)
{
	struct reader reader;

	if (traffic->is_read)
		return;
	*traffic = (struct traffic){ { { .kept_per_key = 1 }, { .kept_per_key = 1 } }, true };
	reader_open(&reader, graph, node, is_packet, ALL_TIME);
	for (const struct event *event; (event = reader_next(&reader));) {
		struct sighting sighting = { .time = event->time };

		if (reader.wanted[event->class->slot] && find_segment(event, &sighting.key))
			sightings_add(&traffic->segments[direction_of(event->class) == RECEIVED],
				      sighting);
	}
	reader_close(&reader);
	sightings_finish(&traffic->segments[SENT]);
	sightings_finish(&traffic->segments[RECEIVED]);
}

static void add_bounds(bound_list *list, const struct sightings *own, const struct sightings *other)
{
	for (struct meeting met = { 0 }; sightings_meet(own, other, &met);)
		bounds_add(list, met.first->time, met.second->time);
}

static void relate_pair(struct graph *graph, struct node *a, struct node *b, struct traffic *own,
			struct traffic *other)
{
	struct bounds bounds = { 0 };
	struct fit fit;

	read_traffic(graph, a, own);
	read_traffic(graph, b, other);
	add_bounds(&bounds.ceilings, &own->segments[SENT], &other->segments[RECEIVED]);
	add_bounds(&bounds.floors, &own->segments[RECEIVED], &other->segments[SENT]);
	uint64_t count = bounds.floors.count + bounds.ceilings.count;

	if (!fit_bounds(&bounds, node_span(a), MAX_DRIFT, &fit))
		return;
	bounds_free(&bounds);
	if (fit.error_ns != UNKNOWN_ERROR && fit.violated * SEGMENTS_PER_VIOLATION <= count) {
		graph_add_edge(graph, (struct edge){ a, b, fit.curve, "packets", fit.error_ns,
						     count, fit.violated,
						     fit_remark(&fit, &graph->timeline->arena) });
		return;
	}
	graph_decline(graph, a, "the TCP segments that it shares with %s %s", b->source->path,
		      fit.violated ? "contradict each other" : "go one way only");
	curve_free(&fit.curve);
}

void relate_by_packets(struct graph *graph)
{
	AUTO_FREE struct traffic *traffic = xcalloc(graph->nodes.count, sizeof(*traffic));

	for_each_unrelated_pair(a, b, graph) if (declares_packets(a) && declares_packets(b))
		relate_pair(graph, a, b, &traffic[a->track->index], &traffic[b->track->index]);
	for (size_t i = 0; i < graph->nodes.count; i++) {
		sightings_free(&traffic[i].segments[SENT]);
		sightings_free(&traffic[i].segments[RECEIVED]);
	}
}
