/*
 * A viewer: a timeline, and its index.
 *
 * The thread that keeps the index and the readers take turns under one lock, which also guards the
 * timeline's notes. Whoever needs a pass of its own makes a request's query, which shares nothing
 * that changes.
 */
#pragma once

#include <pthread.h>

#include "index/cache.h"
#include "index/indexer.h"
#include "view/originals.h"
#include "view/recent.h"

struct view_options {
	string_list spans; /* As in struct span_request. */
	const char *match;
	const char *arguments;		     /* As in struct analysis_options. */
	const struct filter_options *filter; /* Of the query. */
};

struct viewer {
	struct query *query; /* The indexer's. */
	struct view_options options;
	struct cache *cache;
	struct timeline blank; /* The timeline as it was before any pass, for inquiries. */
	struct originals originals;
	int64_t origin;
	_Atomic int64_t end; /* From the origin. */

	pthread_mutex_t lock; /* Recursive. */
	pthread_cond_t changed;
	atomic_uint readers; /* That wait for the lock, or hold it. */
	struct index *index;
	struct indexer *indexer; /* NULL once the index is whole. */
	bool is_mending;	 /* The index was damaged or wrong, and is being made again. */
	bool was_mended;
	bool stops;
	/* Of a live timeline. */
	struct recent recent;
	note_list news;
};

/* Opens the cached index, or starts on a new one. Close @viewer even if this fails. */
MUST_CHECK struct error *viewer_open(struct viewer *viewer, struct query *query,
				     struct cache *cache, const struct view_options *options);
/* Keeps the index until viewer_stop(). It must be on the thread that opened a live timeline. */
void viewer_work(struct viewer *viewer);
void viewer_stop(struct viewer *viewer);
/* For the page: what a live source has said, within viewer_work(). */
void viewer_tell(struct viewer *viewer, const struct note *note);
void viewer_close(struct viewer *viewer);

struct viewer *viewer_lock(struct viewer *viewer);
/* Whether the index has turned out to be damaged, and unlocking will have it made again. */
bool viewer_can_mend(const struct viewer *viewer);
void viewer_unlock(struct viewer *viewer);

static inline void viewer_unlock_pointee(struct viewer **viewer)
{
	viewer_unlock(*viewer);
}

/* Holds the lock until the end of the scope. */
#define HOLD_LOCK(whose)                                                                           \
	CLEANUP(viewer_unlock_pointee)                                                             \
	__attribute__((unused)) struct viewer *locked_ = viewer_lock(whose)

static inline bool viewer_is_live(const struct viewer *viewer)
{
	return viewer->blank.live;
}

/* Of the indexing, from 0 to 1. */
double viewer_progress(const struct viewer *viewer);
