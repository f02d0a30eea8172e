/* Which sources come from one machine, and what the machines are called. */
#pragma once

#include "align/graph.h"

/* Applies --machine-of, and what boot ids prove. */
MUST_CHECK struct error *machines_declare(struct graph *graph);
/* Makes the timeline's machines from what the methods found. */
void machines_create(struct graph *graph);

/* As it was recorded, or NULL. */
const char *node_host_name(const struct node *node);
/* The user's name for the node's machine, else its host name, else NULL. */
const char *node_machine_name(const struct node *node);
bool have_same_name(const struct node *a, const struct node *b);
bool have_same_boot_id(const struct node *a, const struct node *b);
bool is_userspace_only(const struct node *node);

/* Of names and ids that may be NULL: what is not known is neither equal nor different. */
static inline bool are_equal(const char *a, const char *b)
{
	return a && b && !strcmp(a, b);
}

static inline bool are_different(const char *a, const char *b)
{
	return a && b && strcmp(a, b) != 0;
}

static inline bool share_machine(const struct node *a, const struct node *b)
{
	return a->machine == b->machine;
}

/* Whether nothing that is known of the two machines tells them, or their boots, apart. */
bool may_share_machine(const struct graph *graph, const struct node *a, const struct node *b);
/* One between the two, or else between other sources of their machines; or NULL. */
const struct doubt *machines_find_doubt(const struct graph *graph, const struct node *a,
					const struct node *b);
void machines_join(struct graph *graph, const struct node *a, const struct node *b);
/* For an edge that says nothing of machines: joins them if they plainly are one. */
void machines_join_if_plain(struct graph *graph, const struct edge *edge);

/* The node that knows how @node's machine is hosted, or NULL. */
const struct node *machine_as_guest(const struct graph *graph, const struct node *node);
/* Returns an earlier source of the same guest, whose machine it now shares; or NULL. */
struct node *machines_set_host(struct graph *graph, struct node *guest, const struct node *host,
			       struct hosting hosting);
