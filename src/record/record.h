/*
 * The recorder.
 *
 * It works in rounds. Each round takes from the kernel's rings and the programs' all events up to
 * one instant, and hands them to a sink as whole CTF packets. So wherever the output begins or
 * ends, it does so at the same time for all CPUs.
 *
 *	catalog, probes -> rings -> drain -> packer  -> sink: a folder, a pipe, or flight buffer
 *	           collector ------^  |-> tasks -> journal -^                          |
 *	                              '-> watch -> snapshots <-------------------------'
 *
 * Each subfolder includes only from those before it in meson.build, and never from this folder.
 */
#pragma once

#include "record/common/options.h"

/* @status becomes the command's exit status, as a shell gives it; or 0. */
MUST_CHECK struct error *record_run(const struct record_options *options, int *status);
