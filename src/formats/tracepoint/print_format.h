/*
 * Reads a tracepoint's print format, to learn which fields are hex or code addresses, and the names
 * of their values. The format is never run, so one that cannot be parsed loses only that.
 */
#pragma once

#include "event/field.h"

/* Refines @fields from @format, the text after "print fmt:". */
void print_format_apply(struct arena *arena, const char *format, struct field *fields,
			uint32_t count);

/*
 * Names each scheduler state in full ("R", "R+", "S", "D|K"), given the kernel's letter for each
 * flag and the bit that marks preemption.
 */
const struct labels *task_state_labels(struct arena *arena, const struct labels *letters,
				       uint64_t preempted);
