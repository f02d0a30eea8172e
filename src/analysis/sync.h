/* How each source reaches the timeline. */
#pragma once

#include "analysis/result.h"

void sync_describe(const struct timeline *timeline, struct result *result);
