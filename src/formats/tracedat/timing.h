/* Converts the ring buffer's time to the time that trace-cmd prints. */
#pragma once

#include "event/source.h"

/* From the guest's @time on, the host's is (time * scaling >> fraction) + offset. */
struct shift_sample {
	int64_t time, offset;
	uint64_t scaling, fraction;
};

struct cpu_shift {
	struct shift_sample *samples; /* Sorted, and no two with one time. */
	uint32_t count;
};

struct tracedat_timing {
	uint64_t trace_id, peer_id;
	VECTOR(struct cpu_shift) shifts; /* By CPU. */
	bool interpolates;
	uint32_t tsc_multiplier, tsc_shift; /* Cycles to nanoseconds, unless the multiplier is 0. */
	int64_t offset;
	bool has_date;
};

/* The TIME_SHIFT option. False if it is corrupt. */
bool timing_read_shift(struct tracedat_timing *timing, struct arena *arena, struct bytes option);
bool timing_changes_times(const struct tracedat_timing *timing);
int64_t timing_convert(const struct tracedat_timing *timing, int32_t cpu, uint64_t raw);
/* @name is ftrace's for the clock, or NULL. */
struct source_clock timing_describe(const struct tracedat_timing *timing, const char *name);
