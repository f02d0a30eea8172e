/* What a system call returned. */
#pragma once

#include "model/vocabulary.h"

/* A result from minus this to -1 is an error. */
#define MAX_ERRNO 4095

/* Of a call's exit; 0 if that was not recorded. */
static inline int64_t syscall_result(const struct binding *binding, const struct event *event)
{
	int64_t result = operand_or(binding, event, OPERAND_RESULT, 0);

	if (binding->flags & BINDING_32_BIT && (int32_t)result >= -MAX_ERRNO && (int32_t)result < 0)
		return (int32_t)result;
	return result;
}

static inline bool syscall_failed(const char *name, int64_t result)
{
	/* That one returns whatever the interrupted code had in the register. */
	return result < 0 && result >= -MAX_ERRNO && !strstr(name, "sigreturn");
}
