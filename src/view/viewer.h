/*
 * A viewer: a timeline, and the thread that keeps its index.
 *
 * That thread and the readers take turns under one lock, which also guards the timeline's notes.
 * Whoever needs a pass of its own makes an inquiry, which shares nothing that changes.
 */
#pragma once

#include <pthread.h>

#include "view/cache.h"
#include "view/indexer.h"

struct view_options {
	string_list spans; /* As in struct span_request. */
	const char *match;
	const char *arguments; /* As in struct report_options. */
};

struct viewer {
	struct query *query; /* The indexer's. */
	struct view_options options;
	struct cache *cache;
	struct timeline blank; /* The timeline as it was before any pass, for inquiries. */
	int64_t origin, end;   /* The second counts from the first. */

	pthread_mutex_t lock;
	pthread_cond_t changed;
	atomic_uint readers; /* That wait for the lock, or hold it. */
	struct index *index;
	struct indexer *indexer; /* NULL once the index is whole. */
	bool is_mending;	 /* The index was damaged, and is being made again. */
	bool was_mended;
	bool stops, has_thread;
	pthread_t thread;
};

/* Opens the cached index, or starts on a new one. Close @viewer even if this fails. */
MUST_CHECK struct error *viewer_open(struct viewer *viewer, struct query *query,
				     struct cache *cache, const struct view_options *options);
void viewer_close(struct viewer *viewer);

struct viewer *viewer_lock(struct viewer *viewer);
/* If the index has turned out to be damaged, this has it made again. */
void viewer_unlock(struct viewer *viewer);

static inline void viewer_unlock_pointee(struct viewer **viewer)
{
	viewer_unlock(*viewer);
}

/* Holds the lock until the end of the scope. */
#define HOLD_LOCK(whose)                                                                           \
	CLEANUP(viewer_unlock_pointee)                                                             \
	__attribute__((unused)) struct viewer *locked_ = viewer_lock(whose)

/* Of the indexing, from 0 to 1. */
double viewer_progress(const struct viewer *viewer);

/* For an error in what a person typed into the page, which made a sound request of it. */
static inline struct error *as_failure(struct error *error)
{
	if (error)
		error->kind = ERROR_FAILED;
	return error;
}

/* A query with notes of its own. It must not move. */
struct inquiry {
	struct timeline timeline;
	struct query query;
};

/* @window is on the timeline, and @filter may be NULL. End @inquiry even if this fails. */
MUST_CHECK struct error *inquiry_begin(struct inquiry *inquiry, const struct viewer *viewer,
				       struct span window, const char *filter);
void inquiry_end(struct inquiry *inquiry);

#define AUTO_INQUIRY CLEANUP(inquiry_end) struct inquiry
