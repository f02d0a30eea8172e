#include "formats/tracepoint/trace_clock.h"

static const struct source_clock clocks[] = {
	{ CLOCK_KIND_SCHED, "local" },
	{ CLOCK_KIND_SCHED, "global" },
	{ CLOCK_KIND_SCHED, "perf" },
	{ CLOCK_KIND_MONOTONIC, "mono" },
	{ CLOCK_KIND_MONOTONIC_RAW, "mono_raw" },
	{ CLOCK_KIND_BOOTTIME, "boot" },
	{ CLOCK_KIND_TAI, "tai" },
	{ CLOCK_KIND_TSC, "x86-tsc", .counts_cycles = true },
	/* trace-cmd's name for x86-tsc. A TSC2NSEC option makes nanoseconds of it. */
	{ CLOCK_KIND_TSC, "tsc2nsec", .counts_cycles = true },
	{ CLOCK_KIND_UNKNOWN, "ppc-tb", .counts_cycles = true },
	{ CLOCK_KIND_UNKNOWN, "counter", .counts_cycles = true },
	{ CLOCK_KIND_UNKNOWN, "uptime", .counts_cycles = true, .hz = 100 }, /* USER_HZ */
};

struct source_clock trace_clock_named(const char *name)
{
	for (size_t i = 0; name && i < ARRAY_SIZE(clocks); i++)
		if (!strcmp(name, clocks[i].name))
			return clocks[i];
	return (struct source_clock){ CLOCK_KIND_UNKNOWN, name };
}
