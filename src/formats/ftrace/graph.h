/* The lines of the function_graph tracer, after their columns. */
#pragma once

#include "base/map.h"
#include "base/vector.h"
#include "formats/ftrace/values.h"

#define NO_DURATION (-1)

enum graph_kind {
	GRAPH_ENTRY,	 /* "name() {" */
	GRAPH_LEAF,	 /* "name();" */
	GRAPH_EXIT,	 /* "}" */
	GRAPH_COMMENT,	 /* Any other event, in a C comment. */
	GRAPH_INTERRUPT, /* An arrow before or after a handler, which is not an event. */
};

struct graph_line {
	enum graph_kind kind;
	struct text text; /* The function, which an exit may lack; or the comment. */
	uint32_t depth;
	int64_t duration; /* In nanoseconds, or NO_DURATION. */
	bool has_result;
	uint64_t result;
	bool has_bar; /* The column of durations is there, though it may be empty. */
};

/* Parses a line from the column of durations on. */
bool graph_parse(const char *text, struct graph_line *line);

/* The analyses identify functions by number. Text has no addresses, so names are numbered. */
struct graph_function_names {
	struct string_map numbers; /* Each plus one. */
	VECTOR(struct label) names;
	struct labels *labels; /* Over @names, until graph_finish_names() moves them. */
	struct arena *arena;
};

void graph_finish_names(struct graph_function_names *functions);

/* funcgraph_entry, or with @leaving funcgraph_exit. */
void graph_make_event(struct graph_function_names *functions, const struct graph_line *line,
		      bool leaving, struct text_event *event);

/* The functions that each thread is in, since a closing brace does not say which one it ends. */
struct call_stacks {
	struct map by_key;
	char *left; /* The name that call_stacks_leave() returned. */
};

void call_stacks_enter(struct call_stacks *stacks, uint64_t stack_key,
		       const struct graph_line *line);
/* Returns the function that ends, or "" if its entry was not seen. Valid until the next call. */
struct text call_stacks_leave(struct call_stacks *stacks, uint64_t stack_key, uint32_t depth);
/* Moves a stack to another key, once its thread becomes known. */
void call_stacks_move(struct call_stacks *stacks, uint64_t from, uint64_t to);
/* After a loss, any of the calls may have ended. */
void call_stacks_clear(struct call_stacks *stacks);
