/* The method "packets": a TCP segment is sent before it arrives. */
#include "model/packets.h"
#include "align/fit.h"
#include "align/methods.h"
#include "align/reader.h"
#include "align/sightings.h"

enum {
	SEGMENTS_PER_VIOLATION = 10,
};

struct traffic {
	struct sightings segments[NOT_A_PACKET];
	bool is_read;
};

static bool is_packet(const struct binding *binding, const struct event_class *class)
{
	return packet_direction(class) != NOT_A_PACKET;
}

static bool declares_packets(const struct clock_node *node)
{
	vector_for_each(class, &node->source->classes)
		if (packet_direction(*class) != NOT_A_PACKET)
			return true;
	return false;
}

/* Of segments that look alike, the first to arrive was sent no earlier than the first. */
static void read_traffic(const struct clock_graph *graph, const struct clock_node *node,
			 struct traffic *traffic)
{
	struct align_reader reader;

	if (traffic->is_read)
		return;
	traffic->is_read = true;
	traffic->segments[PACKET_SENT].kept_per_key = 1;
	traffic->segments[PACKET_RECEIVED].kept_per_key = 1;
	reader_open(&reader, graph, node, is_packet, ALL_TIME);
	for (const struct event *event; (event = reader_next(&reader));) {
		struct align_sighting sighting = { .time = event->time };

		if (reader.wanted[event->class->slot] && packet_segment_key(event, &sighting.key))
			sightings_add(&traffic->segments[packet_direction(event->class) ==
							 PACKET_RECEIVED],
				      sighting);
	}
	reader_close(&reader);
	sightings_finish(&traffic->segments[PACKET_SENT]);
	sightings_finish(&traffic->segments[PACKET_RECEIVED]);
}

static void add_bounds(bound_list *list, const struct sightings *own, const struct sightings *other)
{
	for (struct meeting met = { 0 }; sightings_meet(own, other, &met);)
		bounds_add(list, met.first->time, met.second->time);
}

static void relate_pair(struct clock_graph *graph, struct clock_node *a, struct clock_node *b,
			struct traffic *own, struct traffic *other)
{
	struct bounds bounds = { 0 };
	struct fit fit;

	read_traffic(graph, a, own);
	read_traffic(graph, b, other);
	add_bounds(&bounds.ceilings, &own->segments[PACKET_SENT],
		   &other->segments[PACKET_RECEIVED]);
	add_bounds(&bounds.floors, &own->segments[PACKET_RECEIVED], &other->segments[PACKET_SENT]);
	uint64_t count = bounds.floors.count + bounds.ceilings.count;

	if (!fit_bounds(&bounds, pair_resolution(a, b), node_span(a), MAX_DRIFT, &fit))
		return;
	bounds_free(&bounds);
	if (fit.error_ns != UNKNOWN_ERROR && fit.violated * SEGMENTS_PER_VIOLATION <= count) {
		graph_add_edge(graph, edge_of_fit(graph, a, b, "packets", &fit, count));
		return;
	}
	graph_decline(graph, a, "the TCP segments that it shares with %s %s", b->source->path,
		      fit.violated ? "contradict each other" : "go one way only");
	curve_free(&fit.curve);
}

void relate_by_packets(struct clock_graph *graph)
{
	AUTO_FREE struct traffic *traffic = xcalloc(graph->nodes.count, sizeof(*traffic));

	for_each_unrelated_pair(a, b, graph)
		if (declares_packets(a) && declares_packets(b))
			relate_pair(graph, a, b, &traffic[a->trace->index],
				    &traffic[b->trace->index]);
	for (size_t i = 0; i < graph->nodes.count; i++) {
		sightings_free(&traffic[i].segments[PACKET_SENT]);
		sightings_free(&traffic[i].segments[PACKET_RECEIVED]);
	}
}
