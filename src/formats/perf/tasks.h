/* Tracks the threads of a live recording, from their records in time order. */
#pragma once

#include "event/feed.h"
#include "formats/perf/perf.h"

struct perf_tasks {
	struct feed *feed;
	struct perf *perf;
	/* The rest starts as zero. */
	struct map by_id; /* By the ids in perf's records. */
	size_t ended;
	struct id_comparison comparison;
	bool is_comparing;
	struct batch *scratch;
};

/* Call once the source has been added to the feed. */
void perf_tasks_start(struct perf_tasks *tasks);
/* Call for each sample on arrival, so that ids are known before the records that need them. */
void perf_tasks_compare_ids(struct perf_tasks *tasks, const uint8_t *sample);
/* Call for each side-band event, with the @record that it was made from. */
void perf_tasks_apply(struct perf_tasks *tasks, const uint8_t *record, const struct event *event);
void perf_tasks_free(struct perf_tasks *tasks);
