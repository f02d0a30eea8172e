/* Finds the vCPUs that spend most of their time in exits, of which none need be slow. */
#pragma once

#include "analysis/analysis.h"

/* A longer exit is a finding of its own, and may hide a wait for a CPU. */
#define LONGEST_SHORT_EXIT NS_PER_MS

enum exit_load_detail {
	LOAD_EXIT_NS,
	LOAD_EXITS,
	LOAD_ADDRESS, /* Only for a loop: exits in a row for one reason at one instruction. */
};

/* Its table "slow" lists the stretches of a vCPU's time that went mostly to exits. */
extern const struct analysis_type exit_load_analysis;
