#include "formats/relay/missed.h"

#include "base/alloc.h"

void missed_note_offer(struct missed_traces *missed, uint64_t trace_id)
{
	if (!missed->highest)
		missed->judged = missed->due = trace_id;
	missed->highest = max(missed->highest, trace_id);
	if (trace_id > missed->due)
		missed->newer_count++;
	else if (trace_id > missed->judged)
		missed->due_count++;
}

void missed_excuse(struct missed_traces *missed)
{
	*missed = (struct missed_traces){ .due_at = missed->due_at };
}

uint64_t missed_judge(struct missed_traces *missed)
{
	uint64_t numbers = missed->due - missed->judged;
	uint64_t count = numbers - min(numbers, missed->due_count);

	missed->judged = missed->due;
	missed->due = missed->highest;
	missed->due_count = missed->newer_count;
	missed->newer_count = 0;
	return count;
}
