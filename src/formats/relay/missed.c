#include "formats/relay/missed.h"

#include "base/alloc.h"

void missed_note_offer(struct missed_traces *missed, uint64_t trace_id)
{
	if (!missed->highest)
		missed->closed = missed->due = trace_id;
	missed->highest = max(missed->highest, trace_id);
	if (trace_id > missed->due)
		missed->newer_count++;
	else if (trace_id > missed->closed)
		missed->due_count++;
}

void missed_reset(struct missed_traces *missed)
{
	*missed = (struct missed_traces){ .due_at = missed->due_at };
}

uint64_t missed_close_range(struct missed_traces *missed)
{
	uint64_t numbers = missed->due - missed->closed;
	uint64_t count = numbers - min(numbers, missed->due_count);

	missed->closed = missed->due;
	missed->due = missed->highest;
	missed->due_count = missed->newer_count;
	missed->newer_count = 0;
	return count;
}
