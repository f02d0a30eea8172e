/* The clocks in tracefs's trace_clock. */
#pragma once

#include "event/source.h"

/* @name may be NULL, and must outlive the result. */
struct source_clock trace_clock_named(const char *name);
