/* Lets the caller stop work that takes a long time. */
#pragma once

#include "base/error.h"

/* The work calls @check regularly. If that returns an error, the work stops and returns it. */
struct interruption {
	struct error *(*check)(const void *context);
	const void *context;
};
