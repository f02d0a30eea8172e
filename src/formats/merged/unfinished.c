#include "formats/merged/unfinished.h"

#define CHUNK_SIZE (32 << 10)

/*
 * Side streams need no gap, since each is written before its main stream. One gap covers all
 * userspace streams, since the first is written after the others.
 */
bool stream_ends_in_gap(const struct stream_record *stream, bool *met_programs)
{
	if (!strncmp(stream->file, MERGED_SIDE_STREAMS, strlen(MERGED_SIDE_STREAMS)) ||
	    (stream->userspace && *met_programs))
		return false;
	*met_programs |= stream->userspace;
	return true;
}

/* Returns the time of the stream's last event or gap, or TIME_MIN. */
static int64_t find_last_time(const struct source *ctf, uint32_t stream, const bool *wanted)
{
	struct cursor_request request = { stream, TIME_MAX, wanted };
	struct batch *batch = batch_create(CHUNK_SIZE);
	int64_t last = TIME_MIN;

	for (;;) {
		struct cursor *cursor = ctf->open_cursor(ctf, &request);
		int64_t start = cursor->start;

		for (bool more = true; more; batch_reset(batch)) {
			more = cursor->read(cursor, batch);
			if (batch->count)
				last = max(last, batch->events[batch->count - 1].time);
		}
		cursor->close(cursor);
		if (last != TIME_MIN || start == TIME_MIN || start >= request.begin)
			break;
		request.begin = start;
	}
	batch_destroy(batch);
	return last;
}

void unfinished_place_gaps(struct merged_source *merged)
{
	struct source *source = &merged->source;
	const struct source *ctf = merged->trace->ctf;
	AUTO_FREE bool *wanted = xmalloc(ctf->classes.count);

	source_note(source, NOTE_WARNING, UNFINISHED_NOTE, source->path);
	memset(wanted, true, ctf->classes.count);
	merged->gap_end = source->recorded_until;
	vector_for_each(stream, &merged->streams) {
		stream->gap_begin = max(find_last_time(ctf, stream->ctf_stream, wanted),
					source->recorded_until);
		merged->gap_end = max(merged->gap_end, stream->gap_begin);
	}
}
