/* --function-graph: ftrace's tracer of calls, whose buffers are drained beside the perf rings. */
#pragma once

#include "record/kernel/drain.h"

struct graph_buffer {
	int32_t cpu;
	int descriptor; /* To poll. */
	struct kbuffer *parser;
	void *page;
	void *next; /* The event in @page that is still to be taken, or NULL. */
	int64_t last_time;
};

struct call_graph {
	struct tracefs_instance *own; /* NULL if it is not open. */
	/*
	 * Same as @own; or NULL for the main instance, the only one with this tracer before Linux
	 * 6.10.
	 */
	struct tracefs_instance *instance;
	struct chosen_event entry, exit;
	VECTOR(struct graph_buffer) buffers;
};

/* Adds its classes to the catalog's source. */
MUST_CHECK struct error *call_graph_declare(struct call_graph *graph, struct catalog *catalog);
/* Each CPU gets a buffer of @size bytes. Close @graph even if this fails. */
MUST_CHECK struct error *call_graph_open(struct call_graph *graph, const string_list *functions,
					 const struct rings_request *request, size_t size);
void call_graph_enable(struct call_graph *graph, bool enable);
/* Takes what happened up to @time. */
void call_graph_drain(struct call_graph *graph, struct graph_buffer *buffer, struct drain *drain,
		      uint32_t pair, int64_t time);
void call_graph_close(struct call_graph *graph);
void call_graph_remove_stale(void);
