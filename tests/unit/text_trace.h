/* A query over a few lines of ftrace's text, for tests of the stages above the readers. */
#pragma once

#include "unit.h"

#include <unistd.h>

#include "open/inputs.h"

struct text_trace {
	struct buffer text;
	struct inputs inputs;
	struct query query;
};

/* Times are in milliseconds. */
static inline PRINTF(5, 6) void add_line(struct text_trace *trace, int ms, int cpu, int tid,
					 const char *format, ...)
{
	va_list arguments;

	buffer_printf(&trace->text, "t%d-%d [%03d] ..... %d.%03d000: ", tid, tid, cpu, ms / 1000,
		      ms % 1000);
	va_start(arguments, format);
	buffer_vprintf(&trace->text, format, arguments);
	va_end(arguments);
	buffer_add_char(&trace->text, '\n');
}

static inline void add_switch(struct text_trace *trace, int ms, int cpu, int from, char state,
			      int to)
{
	add_line(trace, ms, cpu, from,
		 "sched_switch: prev_comm=t%d prev_pid=%d prev_prio=120 prev_state=%c ==> "
		 "next_comm=t%d next_pid=%d next_prio=120",
		 from, from, state, to, to);
}

static inline void add_wakeup(struct text_trace *trace, int ms, int cpu, int by, int tid,
			      int target)
{
	add_line(trace, ms, cpu, by, "sched_waking: comm=t%d pid=%d prio=120 target_cpu=%03d", tid,
		 tid, target);
}

static inline void open_trace(struct text_trace *trace)
{
	char path[] = "/tmp/weft-unit-XXXXXX";
	int file = mkstemp(path);

	assert_int_equal(write(file, trace->text.data, trace->text.size), trace->text.size);
	close(file);
	assert_null(inputs_open(&trace->inputs,
				&(struct inputs_request){ (const char *[]){ path }, .count = 1 }));
	unlink(path);
	query_init(&trace->query, &trace->inputs, (string_list){ 0 });
}

static inline void close_trace(struct text_trace *trace)
{
	query_free(&trace->query);
	inputs_close(&trace->inputs);
	buffer_free(&trace->text);
}
