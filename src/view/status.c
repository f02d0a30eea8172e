/* The routes that tell of the trace as a whole. */
#include <inttypes.h>
#include <stdio.h>

#include "view/request.h"

static void add_source(struct buffer *out, const struct trace *trace)
{
	json_open(out, NULL, '{');
	json_text(out, "path", trace->source->path);
	json_text(out, "format", trace->source->format);
	json_text(out, "machine", trace->machine->name);
	json_text(out, "method", trace->alignment.method);
	if (trace->alignment.error_ns == UNKNOWN_ERROR)
		json_null(out, "error_ns");
	else
		json_integer(out, "error_ns", trace->alignment.error_ns);
	json_close(out, '}');
}

static void add_note(struct buffer *out, const struct note *note)
{
	static const char *const levels[] = {
		[NOTE_INFO] = "note",
		[NOTE_WARNING] = "warning",
		[NOTE_DAMAGE] = "damaged",
	};

	json_open(out, NULL, '{');
	json_text(out, "level", levels[note->level]);
	json_text(out, "text", note->message);
	json_close(out, '}');
}

static void add_notes(struct buffer *out, const struct viewer *viewer)
{
	const struct timeline *timeline = viewer->query->timeline;

	json_open(out, "notes", '[');
	vector_for_each(trace, &timeline->traces)
		vector_for_each(note, &trace->source->notes)
			if (note->level != NOTE_INFO)
				add_note(out, note);
	vector_for_each(note, &timeline->notes)
		add_note(out, note);
	vector_for_each(note, &viewer->live_notes)
		add_note(out, note);
	json_close(out, ']');
}

struct error *answer_status(struct request *request)
{
	struct viewer *viewer = request->viewer;
	HOLD_LOCK(viewer);
	const struct index *index = viewer->index;
	struct buffer *out = &request->answer;
	char origin[UNIT_TEXT_SIZE];

	snprintf(origin, sizeof(origin), "%" PRId64, index->origin);
	json_text(out, "version", WEFT_VERSION);
	json_text(out, "origin", origin);
	json_range(out, (struct time_range){ 0, max((int64_t)viewer->end, index->reached) });
	json_open(out, "sources", '[');
	vector_for_each(trace, &index->timeline->traces)
		add_source(out, trace);
	json_close(out, ']');
	json_flag(out, "live", index->timeline->is_live && viewer->indexer);
	json_flag(out, "rereadable", !index->timeline->is_live);
	json_flag(out, "indexing",
		  !viewer_is_live(viewer) && (viewer->indexer || viewer->needs_rebuild));
	json_real(out, "progress", viewer_progress(viewer));
	json_integer(out, "indexed", index->reached);
	json_integer(out, "events", saturate(index->events));
	json_integer(out, "lost", saturate(index->lost));
	json_integer(out, "tracks_version", index->version);
	add_notes(out, viewer);
	return NULL;
}

static void add_holes(struct buffer *out, const struct density *density, struct time_range range,
		      int64_t pixel_ns)
{
	AUTO_VECTOR(struct hole) shown = { 0 };

	vector_for_each(hole, &density->holes)
		if (hole->end >= range.begin && hole->begin <= range.end &&
		    (!shown.count || !hole_absorb(vector_last(&shown), hole, pixel_ns)))
			vector_push(&shown, *hole);
	json_open(out, "gaps", '[');
	vector_for_each(hole, &shown) {
		json_open(out, NULL, '{');
		json_range(out, (struct time_range){ hole->begin, hole->end });
		json_integer(out, "events", saturate(hole->events));
		json_flag(out, "damaged", hole->is_damage);
		json_close(out, '}');
	}
	json_close(out, ']');
}

struct error *answer_overview(struct request *request)
{
	struct buffer *out = &request->answer;
	int64_t pixels = 0;
	struct time_range range;

	TRY(request_range(request, &range));
	TRY(request_number(request, "pixels", 1, MAX_PIXELS, &pixels));
	AUTO_FREE uint64_t *counts = xcalloc(pixels, sizeof(*counts));
	HOLD_LOCK(request->viewer);
	const struct density *density = &request->viewer->index->density;

	density_sample(density, request->viewer->index->reached, range, counts, pixels);
	json_range(out, range);
	json_open(out, "counts", '[');
	for (int64_t i = 0; i < pixels; i++)
		json_integer(out, NULL, saturate(counts[i]));
	json_close(out, ']');
	add_holes(out, density, range, (range.end - range.begin) / pixels);
	return NULL;
}
