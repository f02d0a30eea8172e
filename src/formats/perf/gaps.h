/*
 * Finds the times at which each CPU may lack events, from the records in file order.
 *
 * perf copies each CPU's ring in turn, so one damaged stretch of the file covers a different time
 * on each CPU: from its last record before the damage to its first after it. If records name no
 * CPU, or a CPU has no records, perf's rounds give the bounds, since every record is later than all
 * those of the round before the last.
 */
#pragma once

#include "formats/perf/record.h"

/* Consecutive records of one CPU in the file, and the times of the first and the last. */
struct perf_cpu_run {
	uint64_t offset;
	int64_t first, last;
	int32_t cpu;
};

struct perf_ring {
	int64_t last, last_overall; /* Its last record's time in this region, and in all; or 0. */
	struct perf_gap damage; /* Damage that ends at the ring's next record, if @fault is set. */
	uint64_t reported_lost, declared_lost;
};

/* Set @perf and @add, and zero the rest. */
struct gap_finder {
	const struct perf *perf;
	/* A gap may begin at 0, for the recording's start, and end at TIME_MAX. */
	void (*add)(struct gap_finder *finder, struct perf_gap gap);

	VECTOR(struct perf_ring) rings; /* For records without a CPU, and then by CPU. */
	struct map throttled;		/* From a descriptor's id to its gap. */
	int64_t earliest, latest;
	int64_t round_ends[3]; /* @latest at the end of the last rounds, newest first. */
	unsigned rounds_since_damage;
	/* The gap of a CPU that has no record so far: in this region, and in all regions. */
	struct perf_gap region_damage, all_damage;
};

static inline bool perf_is_gap_record(uint32_t type)
{
	return type == PERF_RECORD_LOST || type == PERF_RECORD_LOST_SAMPLES ||
	       type == PERF_RECORD_THROTTLE || type == PERF_RECORD_UNTHROTTLE ||
	       type == RECORD_FINISHED_ROUND;
}

void perf_gaps_add_run(struct gap_finder *finder, const struct perf_cpu_run *run);
/* Handles a record for which perf_is_gap_record() is true. */
void perf_gaps_read(struct gap_finder *finder, struct bytes record);
/* @damage gives the file offset and size. This finds its times and CPUs. */
void perf_gaps_add_damage(struct gap_finder *finder, struct perf_gap damage);
/* Gives @end to all damage that still waits for a CPU's next record. */
void perf_gaps_end_damage(struct gap_finder *finder, int64_t end);
void perf_gaps_end_region(struct gap_finder *finder);
/* Call after the last region. Adds the remaining gaps, and frees what @finder holds. */
void perf_gaps_finish(struct gap_finder *finder);
