/*
 * CLOCK_MONOTONIC, at the cost of reading the TSC.
 *
 * Each writer reads both clocks again once its last pair of readings is about 50 us old. In between
 * it counts cycles, at the rate that its own pairs show. So threads share nothing, rare events get
 * the kernel's own time, and even NTP's fastest slew causes errors of only tens of nanoseconds.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

struct clock_pair {
	uint64_t cycles, ns;
};

struct thread_clock {
	uint64_t last;
	struct clock_pair pair;
	uint64_t valid_cycles; /* Cycles after the pair; 0 if it is not to be used. */
	uint64_t rate;	       /* Nanoseconds a cycle, << 32; or 0. */
	struct clock_pair older;
};

static inline uint64_t clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

static inline uint64_t read_cycles(void)
{
#if defined(__x86_64__) || defined(__i386__)
	return __builtin_ia32_rdtsc();
#else
	return 0;
#endif
}

bool weft_clock_has_tsc(void);
uint64_t weft_clock_pair(struct thread_clock *clock);

/* No two readings are equal, so the order of a ring's events survives any merge. */
static inline uint64_t thread_clock_read(struct thread_clock *clock, bool has_tsc)
{
	uint64_t now;

	if (has_tsc) {
		uint64_t cycles = read_cycles() - clock->pair.cycles;

		now = __builtin_expect(cycles < clock->valid_cycles, 1)
			      ? clock->pair.ns + (cycles * clock->rate >> 32)
			      : weft_clock_pair(clock);
	} else {
		now = clock_ns(CLOCK_MONOTONIC);
	}
	return clock->last = now > clock->last ? now : clock->last + 1;
}
