/* Looking at the ends of streams, and back from a place in them, without merging. */
#pragma once

#include "timeline/timeline.h"

/*
 * The source's own time of the stream's last @wanted event before its own time @before, or TIME_MIN
 * if there is none. @wanted is by class index. The cost is that of the distance stepped back.
 */
int64_t stream_last_before(const struct source *source, uint32_t stream, const bool *wanted,
			   int64_t before);
/* Whether any @wanted event was recorded. Finding that none was takes a whole pass. */
bool source_has_any(const struct source *source, const bool *wanted);
