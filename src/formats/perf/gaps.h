/*
 * Finds when each CPU may lack events, from a recording's records in the order of the file.
 *
 * perf copies each CPU's ring in turn, so one damaged stretch of the file covers another time on
 * each CPU: from its last record before the stretch to its first after it. Where records name no
 * CPU, or a CPU has none, perf's rounds give the bounds: every record is later than all those of
 * the round before the last.
 */
#pragma once

#include "formats/perf/record.h"

/* Records of one CPU that follow each other in the file, and the times of the first and last. */
struct perf_cpu_run {
	uint64_t offset;
	int64_t first, last;
	int32_t cpu;
};

struct perf_ring {
	int64_t last,
		last_overall;	/* The time of its last record in this part, and in any; or 0. */
	struct perf_gap damage; /* It has a fault until the ring's next record. */
	uint64_t reported_lost, declared_lost;
};

/* Set @perf and @add, and zero the rest. */
struct gap_finder {
	const struct perf *perf;
	/* A hole may begin at 0, for the recording's start, and end at TIME_MAX. */
	void (*add)(struct gap_finder *finder, struct perf_gap gap);

	VECTOR(struct perf_ring) rings; /* For records without a CPU, and then by CPU. */
	struct map throttled;		/* From a descriptor's id to its hole. */
	int64_t earliest, latest;
	int64_t round_ends[3]; /* @latest at the end of the last rounds, newest first. */
	unsigned rounds_since_damage;
	/* What a CPU may have lost if it has no record so far: in this part, and in any. */
	struct perf_gap region_damage, all_damage;
};

static inline bool perf_is_gap_record(uint32_t type)
{
	return type == PERF_RECORD_LOST || type == PERF_RECORD_LOST_SAMPLES ||
	       type == PERF_RECORD_THROTTLE || type == PERF_RECORD_UNTHROTTLE ||
	       type == RECORD_FINISHED_ROUND;
}

void perf_gaps_add_run(struct gap_finder *finder, const struct perf_cpu_run *run);
/* For a record that perf_is_gap_record(). */
void perf_gaps_read(struct gap_finder *finder, struct bytes record);
/* @damage says where in the file it is. Its times and CPU are found here. */
void perf_gaps_add_damage(struct gap_finder *finder, struct perf_gap damage);
/* Gives @end to all damage that still waits for a CPU's next record. */
void perf_gaps_end_damage(struct gap_finder *finder, int64_t end);
void perf_gaps_end_region(struct gap_finder *finder);
/* After the last part. Adds the remaining holes, and frees what @finder holds. */
void perf_gaps_finish(struct gap_finder *finder);
