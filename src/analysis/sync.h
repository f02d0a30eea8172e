/* How each source reaches the timeline. */
#pragma once

#include "table/result.h"

void sync_describe(const struct timeline *timeline, struct result *result);
