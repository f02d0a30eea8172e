/*
 * Dynamic probes. They are defined in tracefs under a group named after the recorder's process, by
 * which a later recorder knows those that SIGKILL left behind.
 */
#pragma once

#include "record/kernel/catalog.h"

struct probes {
	unsigned count;
	bool has_kernel_probes;
};

/* @text is as --probe takes it. */
MUST_CHECK struct error *probes_add(struct probes *probes, struct catalog *catalog,
				    const char *text);
/* Removes ours, whose events have been closed, and those of recorders that have ended. */
void probes_remove(void);
