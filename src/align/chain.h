/* What --order says: a chain of events, each the cause of the next where their fields are equal. */
#pragma once

#include "align/graph.h"
#include "align/keyed_times.h"

struct link {
	const char *event, *filter, *field; /* @filter may be NULL. */
	bool continues;			    /* The next link is of the same chain. */
	bool has_text;			    /* Some key is the hash of text. */
	struct keyed_times *by_node;
};

struct chains {
	VECTOR(struct link) links;
	uint64_t *rates; /* By node: the rate that it had when its events were read. */
	struct arena arena;
};

/* Parses each --order, and reads the events that it names. Free @chains even if this fails. */
MUST_CHECK struct error *chains_read(struct chains *chains, struct clock_graph *graph);
void chains_free(struct chains *chains, const struct clock_graph *graph);
