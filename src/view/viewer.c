#include "view/viewer.h"

#include <fcntl.h>
#include <unistd.h>

#include "api/inputs.h"
#include "view/catalog.h"

static bool load_index(struct viewer *viewer)
{
	struct vault vault = { .limit = viewer->cache->limit };

	vault.descriptor = cache_open(viewer->cache, &vault.written);
	if (vault.descriptor < 0)
		return false;
	viewer->index = index_create(viewer->query->timeline, viewer->origin, vault);
	return catalog_load(viewer->index, viewer->query, viewer->cache->key);
}

static struct error *create_vault(struct viewer *viewer, struct vault *vault)
{
	AUTO_FILE *file = NULL;

	*vault = (struct vault){ .limit = viewer->cache->limit };
	if (viewer->cache->path) {
		struct error *error = cache_begin_draft(viewer->cache, &vault->descriptor);

		if (!error)
			return NULL;
		timeline_note(viewer->query->timeline, NOTE_WARNING,
			      "the index will not be kept: %s", error->message);
		error_free(error);
	}
	TRY(file_create_temporary("the index", &file));
	vault->descriptor = fcntl(file->descriptor, F_DUPFD_CLOEXEC, 0);
	return vault->descriptor < 0 ? error_errno("the index") : NULL;
}

static struct error *begin_index(struct viewer *viewer)
{
	uint32_t version = viewer->index ? viewer->index->version : 0;
	struct vault vault;

	TRY(create_vault(viewer, &vault));
	index_destroy(viewer->index);
	viewer->index = index_create(viewer->query->timeline, viewer->origin, vault);
	viewer->index->version = version + 1;
	return indexer_open(viewer->query, viewer->index, viewer->options.spans,
			    viewer->options.match, &viewer->indexer);
}

static void note_shortage(struct viewer *viewer)
{
	const struct vault *vault = &viewer->index->vault;

	if (vault->write_errno)
		timeline_note(viewer->query->timeline, NOTE_WARNING,
			      "the index cannot be written, so the timeline is incomplete: %s",
			      strerror(vault->write_errno));
	else if (vault->has_refused)
		timeline_note(viewer->query->timeline, NOTE_WARNING,
			      "the index is full, so the later part of the timeline lacks detail; "
			      "raise --cache-mb");
}

static void end_index(struct viewer *viewer, bool is_whole)
{
	indexer_close(viewer->indexer);
	viewer->indexer = NULL;
	viewer->is_mending = false;
	note_losses(viewer->query);
	note_shortage(viewer);
	cache_end_draft(viewer->cache,
			is_whole && viewer->cache->draft &&
				catalog_save(viewer->index, viewer->query, viewer->cache->key));
}

static void mend(struct viewer *viewer)
{
	struct error *error = begin_index(viewer);

	viewer->was_mended = true;
	viewer->is_mending = !error;
	if (error)
		timeline_note(viewer->query->timeline, NOTE_WARNING, "%s", error->message);
	error_free(error);
}

static void *keep_index(void *argument)
{
	struct viewer *viewer = argument;

	pthread_mutex_lock(&viewer->lock);
	while (!viewer->stops) {
		/* A mutex alone would let this thread take it again at once, for ever. */
		if (viewer->readers || (!viewer->indexer && !viewer->is_mending))
			pthread_cond_wait(&viewer->changed, &viewer->lock);
		else if (!viewer->indexer)
			mend(viewer);
		else if (!indexer_step(viewer->indexer))
			end_index(viewer, true);
	}
	pthread_mutex_unlock(&viewer->lock);
	return NULL;
}

struct error *viewer_open(struct viewer *viewer, struct query *query, struct cache *cache,
			  const struct view_options *options)
{
	struct span span = timeline_span(query->timeline);

	*viewer = (struct viewer){ query, *options, cache, .lock = PTHREAD_MUTEX_INITIALIZER,
				   .changed = PTHREAD_COND_INITIALIZER };
	if (!span_is_empty(span)) {
		viewer->origin = span.begin;
		viewer->end = since_origin(span.begin, span.end);
	}
	progress_clear(query->timeline->progress);
	query->timeline->progress = NULL;
	viewer->blank = *query->timeline;
	viewer->blank.notes = (typeof(viewer->blank.notes)){ 0 };
	viewer->blank.arena = (struct arena){ 0 };
	if (!load_index(viewer))
		TRY(begin_index(viewer));
	viewer->has_thread = !pthread_create(&viewer->thread, NULL, keep_index, viewer);
	return viewer->has_thread ? NULL : error_new("cannot start a thread");
}

void viewer_close(struct viewer *viewer)
{
	if (viewer->has_thread) {
		viewer_lock(viewer)->stops = true;
		viewer_unlock(viewer);
		pthread_join(viewer->thread, NULL);
	}
	if (viewer->indexer)
		end_index(viewer, false);
	index_destroy(viewer->index);
}

struct viewer *viewer_lock(struct viewer *viewer)
{
	viewer->readers++;
	pthread_mutex_lock(&viewer->lock);
	return viewer;
}

/* Only once: a disk that spoils a new index too would keep it busy for ever. */
void viewer_unlock(struct viewer *viewer)
{
	viewer->is_mending |= viewer->index->vault.is_damaged && !viewer->was_mended;
	viewer->readers--;
	pthread_cond_signal(&viewer->changed);
	pthread_mutex_unlock(&viewer->lock);
}

double viewer_progress(const struct viewer *viewer)
{
	if (!viewer->indexer)
		return !viewer->is_mending;
	return min((double)viewer->index->reached / ((double)viewer->end + 1), 1.0);
}

struct error *inquiry_begin(struct inquiry *inquiry, const struct viewer *viewer,
			    struct span window, const char *filter)
{
	const struct query *query = viewer->query;

	inquiry->timeline = viewer->blank;
	inquiry->query = (struct query){ .timeline = &inquiry->timeline,
					 .vocabulary = query->vocabulary,
					 .window = window,
					 .symbol_paths = query->symbol_paths };
	inquiry->query.losses = xcalloc(viewer->blank.tracks.count, sizeof(*query->losses));
	return as_failure(filter_create(&inquiry->timeline, query->vocabulary,
			     &(struct filter_options){ { &filter, !!filter } },
			     &inquiry->query.filter));
}

void inquiry_end(struct inquiry *inquiry)
{
	filter_destroy(inquiry->query.filter);
	free(inquiry->query.losses);
	vector_free(&inquiry->timeline.notes);
	arena_free(&inquiry->timeline.arena);
}
