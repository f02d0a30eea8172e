/*
 * The recorder.
 *
 * It works in rounds. Each takes from the kernel's rings and the programs' all that happened up
 * to one instant, and hands it to a sink as whole CTF packets. So wherever the output begins or
 * ends, all CPUs agree.
 *
 *	catalog, probes -> rings -> drain -> packer  -> sink: a folder, a pipe, or flight memory
 *	           collector ------^  |-> tasks -> journal -^                          |
 *	                              '-> watch -> snapshots <-------------------------'
 */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "base/error.h"
#include "base/vector.h"

/* As the user typed them. Numbers and durations are negative if they were not given. */
struct record_options {
	const char *output;
	bool force;

	string_list command, pids;
	bool all;
	int64_t duration;

	string_list events, presets, probes, graphs;
	const char *rate;
	bool call_chains;
	const char *buffer_size;

	const char *flight_size;
	string_list conditions;
	const char *match;
	bool include_idle;
	int64_t every, after, min_interval, keep;
	const char *exec;

	/* Another Weft shows the events as they come. Recording stops when @lifeline ends. */
	bool is_watched;
	/* Descriptors; 0 for standard input, for standard output, and for @tell. */
	int lifeline, pipe, messages;

	/* Gets each line for the user. @kind is "warning", or NULL. */
	void (*tell)(const char *kind, const char *message);
};

/* @status becomes the command's exit status, as a shell gives it; or 0. */
MUST_CHECK struct error *record_run(const struct record_options *options, int *status);
/* Writes the names of this kernel's tracepoints: all, or those that fit one of @globs. */
MUST_CHECK struct error *record_list(const string_list *globs, FILE *file);

PRINTF(3, 4)
void record_tell(const struct record_options *options, const char *kind, const char *format, ...);
