/* Telling a second recording of a host from a guest that has its name and a similar uptime. */
#pragma once

#include "align/graph.h"

enum kinship {
	KINSHIP_UNKNOWN,
	KINSHIP_SAME,	  /* It saw the vCPU threads run where the host saw them exit. */
	KINSHIP_STRANGER, /* It saw other threads there. */
};

/* @curve takes @node's clock to the host's, if they are one machine. This reads only a sample. */
enum kinship compare_with_host(const struct graph *graph, const struct node *node,
			       const struct node *host, const struct curve *curve);
