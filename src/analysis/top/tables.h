/* A frame as tables. The first column of each has the row's key, and neither a name nor a title. */
#pragma once

#include "analysis/top/figures.h"
#include "table/result.h"

/*
 * The tables "threads", "cpus", "vms" and "disks", in the order of enum row_kind, each sorted in
 * its usual way. @machine is NULL for all.
 */
struct result *top_tables(const struct top *top, const struct top_frame *frame,
			  const struct machine *machine);
/* The key of the column by which a table is usually sorted. */
const char *top_default_order(enum row_kind kind);
/* One line for a person: how busy the CPUs were, and what else happened. */
void top_summarize(const struct top *top, const struct top_frame *frame,
		   const struct machine *machine, struct buffer *out);

/* A figure of one row that is worth a graph. */
struct trend {
	const char *title;
	enum top_measure measure;
	enum column_type type;
	struct cell cell;
};

struct top_details {
	char *title; /* NULL if the frame has no such row. */
	VECTOR(struct trend) trends;
	struct result *result; /* Its system calls, exits and so on, by name. */
};

void top_details(const struct top *top, const struct top_frame *frame, row_key key,
		 struct top_details *details);
void top_details_free(struct top_details *details);
