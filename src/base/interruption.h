/* How long work learns that it is no longer wanted. */
#pragma once

#include "base/error.h"

/* Asked now and then. An error ends the work, which fails with it. */
struct interruption {
	struct error *(*check)(const void *context);
	const void *context;
};
