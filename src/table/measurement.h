/* One duration that an analysis counts, such as a system call or a wait for a CPU. */
#pragma once

#include "model/model.h"

struct measurement {
	struct time_range range;
	/* They are compared by address, and must last until the analysis ends. Either may be NULL.
	 */
	const char *names[2];
	struct thread *thread; /* May be NULL. */
	int32_t cpu;
	marks_t marks; /* Of the event that began it. */
};
