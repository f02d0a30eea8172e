/*
 * A live CTF trace, whose metadata arrives in pieces and whose packets come from memory.
 *
 * Use it only from the feed's thread. A trace and its streams may be destroyed as soon as they end,
 * since nothing in a batch or in the source points into them.
 */
#pragma once

#include "event/feed.h"
#include "formats/ctf/metadata/metadata.h"

/* The classes of one live source. Traces that declare the same event share its class. */
struct ctf_catalog;
struct ctf_growing_trace;
struct ctf_growing_stream;

/*
 * Classes are added to @source under feed_lock(), even before the source joins @feed. With
 * @follows_tracer, each metadata update also sets the source's tracer and kernel release.
 */
struct ctf_catalog *ctf_catalog_create(struct feed *feed, struct source *source,
				       bool follows_tracer);
/* Destroy the catalog's traces and its source first, since their classes point into it. */
void ctf_catalog_destroy(struct ctf_catalog *catalog);

/* @path names the metadata in messages. */
struct ctf_growing_trace *ctf_growing_create(struct ctf_catalog *catalog, const char *path);
/* Destroy the trace's streams first. */
void ctf_growing_destroy(struct ctf_growing_trace *trace);

/* The next bytes of TSDL or CTF 2, plain or in packets, cut anywhere. They are only stored. */
MUST_CHECK struct error *ctf_growing_add_metadata(struct ctf_growing_trace *trace, const void *data,
						  size_t size);
/*
 * Compiles any added metadata, for the packets that are put from now on. A failure leaves the trace
 * unchanged. If @may_be_cut, any faulty declaration is a failure. Otherwise that declaration is
 * left out, and the user is told.
 */
MUST_CHECK struct error *ctf_growing_update(struct ctf_growing_trace *trace, bool may_be_cut);
/* NULL until an update succeeds, which the functions below need. Valid until the next update. */
const struct ctf_metadata *ctf_growing_metadata(const struct ctf_growing_trace *trace);
/* The source's own time for a value of a stream class's clock; TIME_MIN if there is none. */
int64_t ctf_growing_time(const struct ctf_growing_trace *trace, uint64_t stream_class_id,
			 uint64_t value);

/*
 * @path names it in messages. Unless @is_from_start, what the tracer lost before the first packet
 * is not reported.
 */
struct ctf_growing_stream *ctf_growing_stream_create(struct ctf_growing_trace *trace,
						     const char *path, bool is_from_start);
void ctf_growing_stream_destroy(struct ctf_growing_stream *stream);
/* One or more whole packets. They must stay in place until ctf_growing_read() returns false. */
void ctf_growing_put_packets(struct ctf_growing_stream *stream, const void *data, size_t size);
/*
 * Fills an empty batch, which may stay empty, as a cursor does: with events, losses and damage.
 * Returns false once the packets are used up; the batch may have been filled all the same.
 */
bool ctf_growing_read(struct ctf_growing_stream *stream, struct batch *batch);
