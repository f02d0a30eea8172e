/* Writes a timeline's events as CTF 1.8, with a subfolder from which Weft restores the sources. */
#pragma once

#include "timeline/timeline.h"

struct ctf_writer;

/* @folder is empty. It becomes one trace; or, if @split, gets a trace for each source. */
struct ctf_writer *ctf_writer_create(struct timeline *timeline, const char *folder, bool split);
/*
 * Writes only what LTTng would: a stream for each CPU, and nothing that restores the sources. Each
 * source becomes a trace, in the subfolder that is its path, and its format is the trace's domain.
 */
struct ctf_writer *ctf_writer_create_lttng(struct timeline *timeline, const char *folder);
/* Records that the trace ends at @time, even though its sources go on. */
void ctf_writer_stop_at(struct ctf_writer *writer, int64_t time);
void ctf_writer_destroy(struct ctf_writer *writer);

/* Takes events of every role, in the merger's order. After a failure it can only be destroyed. */
MUST_CHECK struct error *ctf_writer_add(struct ctf_writer *writer, struct event *const *events,
					size_t count);
/*
 * Writes the metadata last, so that no reader takes an unfinished folder for a trace. @kept says,
 * by slot, which classes the filter let through. The manifest lists those even if they have no
 * events.
 */
MUST_CHECK struct error *ctf_writer_finish(struct ctf_writer *writer, const bool *kept);
