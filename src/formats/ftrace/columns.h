/* The columns before an event's own text, in each layout that the kernel and trace-cmd print. */
#pragma once

#include "event/event.h"
#include "formats/scan.h"

#define TEXT_MAX_CPUS 16384

enum time_form {
	TIME_ABSENT,
	TIME_SECONDS,
	TIME_ELAPSED, /* Since the trace began, in the latency layout. */
	TIME_CYCLES,
};

struct columns {
	struct text instance, comm; /* Empty if not shown. */
	int32_t tid, pid, cpu;	    /* Or NO_ID. */
	enum time_form time_form;
	int64_t time;
	uint8_t decimals; /* Of a time in seconds. */
	bool has_flags;
	uint8_t flags, preempt_count; /* As in the binary record. */
};

#define NO_COLUMNS                                                                                 \
	((struct columns){ { "", 0 }, { "", 0 }, .tid = NO_ID, .pid = NO_ID, .cpu = NO_ID })

/* Returns the rest of the line, or NULL if it does not begin with an event's columns. */
const char *columns_parse(const char *line, struct columns *columns);
/* Parses function_graph's columns, up to the duration. All are optional, so it cannot fail. */
const char *columns_parse_graph(const char *line, struct columns *columns);

/* Parses "bash-123", ignoring blanks around it. */
bool columns_parse_task(struct text task, struct columns *columns);
/* Steps over what printk and syslog put before a message. */
const char *after_console_prefix(const char *line);
