/* How a source was aligned with a timeline. A merged trace stores this with the source. */
#pragma once

#include <stdint.h>

#define UNKNOWN_ERROR (-1)

struct alignment {
	/* "timeline" for the first source; else "offset", "clock", "guest" and so on. */
	const char *method;
	const char *peer;  /* The path of the source that it was related to, or NULL. */
	int64_t offset_ns; /* The timeline's time minus the source's, at its first event. */
	double drift_ppm;
	int64_t error_ns; /* A bound, summed along the way to the timeline; or UNKNOWN_ERROR. */
	/* How many constraints were found, and how many are unmet. */
	uint64_t constraints, violated;
	const char *remark; /* What was assumed, or NULL. */
};

/* Which of the host's processes and threads run a guest. */
struct hosting {
	int32_t vm; /* The VMM's process, or Xen's domain; NO_ID if unknown. */
	uint32_t cpu_count;
	const int32_t *vcpu_tids; /* The host's thread for each CPU of the guest, or NO_ID. */
};

struct stored_placement {
	const char *timeline_id; /* The same for all sources of one merged trace. */
	struct alignment alignment;
	uint32_t machine;     /* Numbered within that trace, since names may clash. */
	int32_t host_machine; /* Or NO_ID. */
	struct hosting hosting;
};
