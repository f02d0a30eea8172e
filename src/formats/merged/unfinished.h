/*
 * A recording that its recorder did not finish: it was killed, its pipe broke, or it still runs.
 *
 * The recorder writes one stream after another, so each may stop at another time. All are whole up
 * to source.recorded_until. After that, a gap follows the last event of each.
 */
#pragma once

#include "formats/merged/merged.h"

/* The argument is the source's path. */
#define UNFINISHED_NOTE                                                                            \
	"%s: the recording is unfinished: its recorder was killed, was cut off or still runs, so " \
	"its last events are missing"

/* Whether @stream ends in a gap. Call in the manifest's order; @met_programs starts false. */
bool stream_ends_in_gap(const struct stream_record *stream, bool *met_programs);
/* Says that @source is unfinished, and sets where the gaps of its streams begin and end. */
void unfinished_place_gaps(struct merged_source *source);
