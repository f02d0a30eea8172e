/* Which sources come from one machine, and what the machines are called. */
#pragma once

#include "align/graph.h"

/* Applies --machine-of, and what boot ids prove. */
MUST_CHECK struct error *machines_declare(struct clock_graph *graph);
/* Makes the timeline's machines from what the methods found. */
void machines_create(struct clock_graph *graph);

/* The host name in the recording, or NULL. */
const char *node_host_name(const struct clock_node *node);
/* The user's name for the node's machine, else its host name, else NULL. */
const char *node_machine_name(const struct clock_node *node);
bool have_same_name(const struct clock_node *a, const struct clock_node *b);
bool have_same_boot_id(const struct clock_node *a, const struct clock_node *b);
bool is_userspace_only(const struct clock_node *node);

/* Of names and ids that may be NULL: what is not known is neither equal nor different. */
static inline bool are_equal(const char *a, const char *b)
{
	return a && b && !strcmp(a, b);
}

static inline bool are_different(const char *a, const char *b)
{
	return a && b && strcmp(a, b) != 0;
}

static inline bool share_machine(const struct clock_node *a, const struct clock_node *b)
{
	return a->machine == b->machine;
}

/* Whether nothing that is known of the two machines tells them, or their boots, apart. */
bool may_share_machine(const struct clock_graph *graph, const struct clock_node *a,
		       const struct clock_node *b);
/* A doubt about these two sources, or else about others of their machines; or NULL. */
const struct doubt *machines_find_doubt(const struct clock_graph *graph, const struct clock_node *a,
					const struct clock_node *b);
void machines_join(struct clock_graph *graph, const struct clock_node *a,
		   const struct clock_node *b);
/* Adds an edge that says nothing of machines, and joins them if their names and clocks agree. */
void machines_add_edge(struct clock_graph *graph, struct edge edge);

/* The node that knows how @node's machine is hosted, or NULL. */
const struct clock_node *machine_as_guest(const struct clock_graph *graph,
					  const struct clock_node *node);
/* Returns an earlier source of the same guest, whose machine it now shares; or NULL. */
struct clock_node *machines_set_host(struct clock_graph *graph, struct clock_node *guest,
				     const struct clock_node *host, struct hosting hosting);
