#include <string.h>

#include "internal.h"

enum {
	PAIR_LIFE_CYCLES = 1 << 17,
	/* Readings that are further apart were interrupted. */
	WIDEST_PAIR_CYCLES = 512,
	SHORTEST_BASE_NS = 500000,
	/*
	 * The rate is not measured over a longer time, in which the machine may have been
	 * suspended.
	 */
	LONGEST_BASE_CYCLES = 1 << 28,
};

bool weft_clock_has_tsc(void)
{
	char name[16];

	weft_read_line("/sys/devices/system/clocksource/clocksource0/current_clocksource", name,
		       sizeof(name));
	return !strcmp(name, "tsc") && read_cycles();
}

uint64_t weft_clock_pair(struct thread_clock *clock)
{
	uint64_t before = read_cycles(), now = clock_ns(CLOCK_MONOTONIC),
		 width = read_cycles() - before;
	struct clock_pair pair = { before + width / 2, now };
	uint64_t cycles = pair.cycles - clock->older.cycles, ns = now - clock->older.ns;

	clock->valid_cycles = 0;
	if (width > WIDEST_PAIR_CYCLES)
		return now;
	if (!cycles || cycles > LONGEST_BASE_CYCLES || ns > UINT32_MAX) {
		clock->older = pair;
	} else if (ns >= SHORTEST_BASE_NS) {
		clock->rate = (ns << 32) / cycles;
		clock->older = pair;
	}
	clock->pair = pair;
	clock->valid_cycles = clock->rate ? PAIR_LIFE_CYCLES : 0;
	return now;
}
