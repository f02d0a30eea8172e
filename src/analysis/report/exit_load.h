/* Finds the vCPUs that spend most of their time in exits, of which none need be slow. */
#pragma once

#include "analysis/analysis.h"

/* A longer exit is a finding of its own, and may hide a wait for a CPU. */
#define LONGEST_SHORT_EXIT NS_PER_MS

/*
 * Its "rows" are stretches of a vCPU's time, with the count and the time of the exits in them. One
 * that has an "address" is a loop: exits in a row for one reason at that instruction.
 */
extern const struct analysis_type exit_load_analysis;
