/* The route that reads the lanes of the tracks in sight. */
#include "view/request.h"

enum {
	MAX_ASKED_TRACKS = 256,
	/* Several times what a full screen of the busiest lanes takes. */
	MAX_ANSWER_SIZE = 48 << 20,
	/* Arrows that are closer than this many pixels only hide the intervals. */
	ARROW_SPACING = 6,
};

struct lane_writer {
	struct interval_tree_reader reader;
	struct index *index;
	struct indexer *live; /* Or NULL. */
	const struct track *track;
	struct buffer *out;
	struct buffer wakeups, names;
	uint32_t *numbers; /* By the index's name: its number in the answer, or 0. */
	uint32_t name_count;
	int64_t last_arrow;
};

static uint32_t intern_name(struct lane_writer *writer, uint32_t name)
{
	if (!name || name > writer->index->names.texts.count)
		return 0;
	if (!writer->numbers[name]) {
		writer->numbers[name] = ++writer->name_count;
		json_text(&writer->names, NULL, index_name(writer->index, name));
	}
	return writer->numbers[name];
}

static void add_wakeup(struct lane_writer *writer, const struct interval *wait)
{
	struct buffer *out = &writer->wakeups;

	if (wait->end / ARROW_SPACING - writer->last_arrow < writer->reader.pixel_ns)
		return;
	writer->last_arrow = wait->end / ARROW_SPACING;
	json_open(out, NULL, '[');
	json_integer(out, NULL, wait->other);
	json_integer(out, NULL, wait->begin);
	json_integer(out, NULL, writer->track->id);
	json_integer(out, NULL, wait->end);
	json_close(out, ']');
}

static inline char *put_number(char *out, char before, int64_t value)
{
	*out++ = before;
	return put_signed(out, value);
}

static void add_item(struct interval_tree_reader *reader, const struct summary *summary)
{
	struct lane_writer *writer = container_of(reader, struct lane_writer, reader);
	const struct interval *interval = &summary->longest;
	int64_t length = summary->end - summary->begin;

	json_key(writer->out, NULL);
	char *out = buffer_reserve(writer->out, 10UL * DIGITS_ROOM);

	out = put_number(out, '[', summary->begin);
	out = put_number(out, ',', summary->end);
	out = put_number(out, ',', interval->style);
	out = put_number(out, ',', intern_name(writer, interval->name));
	out = put_number(out, ',', interval->other);
	if (summary->count > 1) {
		double share = length ? (double)summary->busy_ns / (double)length : 0;

		out = put_number(out, ',', saturate(summary->count));
		out = put_number(out, ',', (int64_t)(100 * share + 0.5));
		out = put_number(out, ',', interval->begin);
		out = put_number(out, ',', interval->end);
	} else if (interval->style == STYLE_WAITING && interval->other) {
		add_wakeup(writer, interval);
	}
	*out++ = ']';
	buffer_commit(writer->out, out);
}

/* On a live timeline, a thread that runs or sleeps for long would otherwise show nothing yet. */
static void add_open_interval(struct lane_writer *writer)
{
	struct time_range range = writer->reader.range;
	struct interval interval;

	if (writer->live && indexer_peek(writer->live, writer->track, &interval) &&
	    interval.begin <= range.end && interval.end >= range.begin)
		add_item(&writer->reader,
			 &(struct summary){ interval.begin, interval.end, 1, 0, interval });
}

static void add_lane(struct lane_writer *writer, unsigned lane)
{
	struct buffer *out = writer->out;

	json_open(out, NULL, '{');
	json_text(out, "kind", lane_names[min(lane, (unsigned)LANE_SPAN)]);
	json_integer(out, "depth", lane < LANE_SPAN ? 0 : track_span_row(writer->track, lane));
	json_open(out, "items", '[');
	writer->reader.of_states = lane == LANE_STATE;
	if (track_has_lane(writer->track, lane))
		interval_tree_read(&writer->track->lanes[lane], &writer->index->block_file,
				   &writer->reader);
	if (lane == LANE_STATE)
		add_open_interval(writer);
	json_close(out, ']');
	json_close(out, '}');
}

/*
 * An unknown id gets no lanes. It is no error, since the indexer may not have reached that track.
 */
static struct error *add_track(struct lane_writer *writer, uint64_t id)
{
	const struct track *track = writer->track = index_track(writer->index, id);
	struct buffer *out = writer->out;

	writer->last_arrow = -FARTHEST_TIME;
	json_open(out, NULL, '{');
	json_integer(out, "id", (int64_t)id);
	json_open(out, "lanes", '[');
	for (unsigned lane = 0; track && lane < max(track->lane_count, 1U); lane++) {
		if (track_has_lane(track, lane) || (lane == LANE_STATE && writer->live))
			add_lane(writer, lane);
		if (out->size > MAX_ANSWER_SIZE)
			return error_usage("that is too much to draw; ask for fewer tracks");
	}
	json_close(out, ']');
	json_close(out, '}');
	return NULL;
}

static struct error *add_tracks(struct lane_writer *writer, const char *list)
{
	json_open(writer->out, "tracks", '[');
	for (size_t count = 0; *list; count++) {
		char *end;
		uint64_t id = strtoull(list, &end, 10);

		if (end == list || (*end && *end != ',') || id > UINT32_MAX ||
		    count == MAX_ASKED_TRACKS)
			return error_usage("\"tracks\" takes up to %d ids, joined by commas",
					   MAX_ASKED_TRACKS);
		TRY(add_track(writer, id));
		list = end + !!*end;
	}
	json_close(writer->out, ']');
	return NULL;
}

static void add_list(struct buffer *out, const char *key, struct buffer *elements)
{
	json_open(out, key, '[');
	buffer_add(out, elements->data, elements->size);
	json_close(out, ']');
	buffer_free(elements);
}

struct error *answer_intervals(struct request *request)
{
	int64_t pixels = 0;
	struct time_range range;

	TRY(request_range(request, &range));
	TRY(request_number(request, "pixels", 1, MAX_PIXELS, &pixels));
	HOLD_LOCK(request->viewer);
	struct index *index = request->viewer->index;
	AUTO_FREE uint32_t *numbers = xcalloc(index->names.texts.count + 1, sizeof(*numbers));
	struct lane_writer writer = {
		.reader = { range, (range.end - range.begin) / pixels + 1, .take = add_item },
		.index = index,
		.live = viewer_is_live(request->viewer) ? request->viewer->indexer : NULL,
		.out = &request->answer,
		.numbers = numbers,
	};

	json_range(writer.out, range);
	json_text(&writer.names, NULL, "");
	struct error *error = add_tracks(&writer, request_text(request, "tracks") ?: "");

	add_list(writer.out, "wakeups", &writer.wakeups);
	add_list(writer.out, "names", &writer.names);
	request->is_pending = request->viewer->needs_rebuild || viewer_can_rebuild(request->viewer);
	request->progress = request->viewer->indexer ? viewer_progress(request->viewer) : 0;
	if (!error && !request->is_pending && index->block_file.is_damaged)
		return error_new("the index is damaged; check the disk of the cache folder");
	return error;
}
