/* The threads of a recording that is being followed, from their records in time order. */
#pragma once

#include "event/feed.h"
#include "formats/perf/perf.h"

struct perf_tasks {
	struct feed *feed;
	struct perf *perf;
	/* The rest starts as zero. */
	struct map by_id; /* As perf's records have it. */
	size_t ended;
	struct id_comparison comparison;
	bool is_comparing;
	struct batch *scratch;
};

/* Once the source has been added. */
void perf_tasks_start(struct perf_tasks *tasks);
/* Takes each sample as it arrives, so that ids are known before the records that need them. */
void perf_tasks_compare_ids(struct perf_tasks *tasks, const uint8_t *sample);
/* Takes each event of a side class, and the @record that it was made from. */
void perf_tasks_apply(struct perf_tasks *tasks, const uint8_t *record, const struct event *event);
void perf_tasks_free(struct perf_tasks *tasks);
