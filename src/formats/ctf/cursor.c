/* Walks a stream's files and packets, in chunks, and marks what is lost or unreadable. */
#include <inttypes.h>

#include "formats/ctf/resync.h"
#include "formats/ctf/stream.h"

/* A limit on ctf_event_reader.shift that keeps times from overflowing. */
#define MAX_SHIFT (TIME_MAX / 8)

struct ctf_cursor {
	struct cursor cursor;
	const struct source *source;
	const struct ctf_stream *stream;
	struct ctf_packet_reader packets;
	struct ctf_event_reader events;

	uint32_t file;
	uint64_t next_packet;
	uint64_t read_up_to; /* If the next packet is not where it should be, search from here. */
	bool at_file_start, in_packet;
	struct ctf_packet packet;
	struct ctf_packet_summary previous; /* Its roles are 0 if it is unknown. */
	bool is_first;			    /* The next packet is the stream's first. */
	bool stepped_back; /* Time went back in this packet, and that was reported. */
	int64_t first_time;
	int64_t latest;	  /* The time of the last event or gap; or TIME_MIN. */
	size_t read_size; /* How many bytes filled the last batch; or 0. */
};

static const struct file *current_file(const struct ctf_cursor *cursor)
{
	return cursor->stream->files.items[cursor->file];
}

static int64_t time_of(const struct ctf_cursor *cursor, uint64_t value)
{
	return ctf_clock_time(&cursor->events.class->clock, value) + cursor->events.shift;
}

/* Returns the time up to which the stream has been read. */
static int64_t position_time(const struct ctf_cursor *cursor)
{
	return cursor->latest == TIME_MIN ? cursor->first_time : cursor->latest;
}

#define add_damage(cursor, batch, end, offset, ...)                                                \
	batch_add_damage(batch, (cursor)->source, (cursor)->events.cpu, position_time(cursor),     \
			 end, current_file(cursor)->path, offset, __VA_ARGS__)

static void add_loss(struct ctf_cursor *cursor, struct batch *batch, uint64_t begin, struct gap gap)
{
	/* Old LTTng has events after the end of their packet. */
	cursor->latest =
		max(cursor->latest, time_of(cursor, min(begin, cursor->packet.summary.begin)));
	batch_add_loss(batch, cursor->source, cursor->events.cpu, cursor->latest, gap);
}

/* Returns how much a counter has risen. A wide counter that fell has restarted, and gives 0. */
static uint64_t counter_increase(const struct ctf_cursor *cursor, enum ctf_role role,
				 uint64_t before)
{
	const struct ctf_framing *framing = &cursor->packet.framing;

	if (!(framing->roles & cursor->previous.roles & CTF_ROLE(role)))
		return 0;
	uint64_t difference = (framing->values[role] - before) & ctf_mask(framing->bits[role]);
	bool went_down = framing->bits[role] >= 32 && framing->values[role] < before &&
			 difference > ctf_mask(framing->bits[role] - 1);

	return went_down ? 0 : difference;
}

static void add_losses(struct ctf_cursor *cursor, struct batch *batch)
{
	const struct ctf_packet_summary *summary = &cursor->packet.summary,
					*previous = &cursor->previous;
	uint64_t packets = counter_increase(cursor, CTF_SEQUENCE, previous->sequence);
	uint64_t events = counter_increase(cursor, CTF_DISCARDED, previous->discarded);
	int64_t begin = time_of(cursor, summary->begin), end = time_of(cursor, summary->end);

	if (packets > 1)
		add_loss(cursor, batch, previous->end,
			 (struct gap){ .end = begin, .packets = packets - 1 });
	if (events)
		add_loss(cursor, batch, previous->end,
			 (struct gap){ .end = end, .events = events });
	/* The count runs from the start of the session, which may be long before this packet. */
	if (cursor->is_first && summary->discarded)
		add_loss(cursor, batch, summary->begin, (struct gap){ .end = end });
}

static int32_t cpu_of(const struct ctf_packet *packet)
{
	uint64_t cpu = packet->framing.values[CTF_CPU];

	return ctf_has(&packet->framing, CTF_CPU) && cpu <= INT32_MAX ? (int32_t)cpu : NO_ID;
}

/* Whether the stream is live. If so, its source is not a struct ctf_source. */
static bool is_growing(const struct ctf_cursor *cursor)
{
	return !cursor->stream->class;
}

static void enter_packet(struct ctf_cursor *cursor, struct batch *batch)
{
	const struct ctf_packet *packet = &cursor->packet;
	struct ctf_decoder *decoder = &cursor->events.decoder;

	cursor->events.cpu = cpu_of(packet);
	cursor->events.is_framed = !ctf_is_unframed(packet);
	/* A tracer with one channel to the outside may send several streams through it. */
	if (packet->class != cursor->events.class) {
		cursor->events.class = packet->class;
		cursor->events.min_clock = 0;
		cursor->previous = (struct ctf_packet_summary){ 0 };
	}
	/* A growing stream's first time is not known beforehand. */
	if (is_growing(cursor) && cursor->latest == TIME_MIN)
		cursor->first_time = time_of(cursor, packet->summary.begin);
	add_losses(cursor, batch);
	cursor->previous = packet->summary;
	cursor->in_packet = true;
	cursor->is_first = cursor->at_file_start = cursor->stepped_back = false;
	/* An end time of under 64 bits may have wrapped more than once, so it sets no limit. */
	if (packet->summary.end > packet->summary.begin &&
	    packet->framing.bits[CTF_END_TIMESTAMP] == 64)
		cursor->events.max_clock = packet->summary.end;
	else
		cursor->events.max_clock = packet->class->clock.last_value;
	decoder->position = packet->events_start;
	decoder->clock = packet->summary.begin;
	decoder->was_big_endian = packet->ends_big_endian;
}

/* Returns when the stream's next file begins, or else when the recording ends. */
static int64_t time_after_file(struct ctf_cursor *cursor)
{
	const struct ctf_stream *stream = cursor->stream;
	struct ctf_packet next;

	if (is_growing(cursor))
		return time_of(cursor, cursor->previous.end);
	if (cursor->file + 1 == stream->files.count)
		return ctf_last_time(container_of(cursor->source, struct ctf_source, source));
	if (!ctf_find_packet(&cursor->packets, stream->files.items[cursor->file + 1], 0, &next))
		return position_time(cursor);
	return ctf_clock_time(&next.class->clock, next.summary.begin);
}

/* Reports damage at @offset, and moves to the next readable packet or else the next file. */
static void skip_to_next_packet(struct ctf_cursor *cursor, struct batch *batch, uint64_t offset,
				const char *problem)
{
	const struct file *file = current_file(cursor);
	AUTO_FREE char *cause = xstrdup(problem);
	bool found = ctf_find_packet(&cursor->packets, file, cursor->read_up_to, &cursor->packet);

	cursor->next_packet = found ? cursor->packet.offset : file->size;
	/* The skipped packets are reported as damage, so do not count them as lost too. */
	cursor->previous.roles &= ~CTF_ROLE(CTF_SEQUENCE);
	if (found && cursor->is_first)
		cursor->events.cpu = cpu_of(&cursor->packet);
	if (found)
		add_damage(
			cursor, batch,
			ctf_clock_time(&cursor->packet.class->clock, cursor->packet.summary.begin),
			offset, "%s; reading goes on at offset %" PRIu64, cause,
			cursor->next_packet);
	else
		add_damage(cursor, batch, max(time_after_file(cursor), position_time(cursor)),
			   offset, "%s", cause);
}

/* Returns false at the end of the stream. It may also return outside a packet, after damage. */
static bool find_next_packet(struct ctf_cursor *cursor, struct batch *batch)
{
	struct ctf_packet *packet = &cursor->packet;

	for (;;) {
		if (cursor->next_packet >= current_file(cursor)->size) {
			if (cursor->file + 1 == cursor->stream->files.count)
				return false;
			cursor->file++;
			cursor->next_packet = cursor->read_up_to = 0;
			cursor->at_file_start = true;
		}
		if (!ctf_read_packet(&cursor->packets, current_file(cursor), cursor->next_packet,
				     packet)) {
			skip_to_next_packet(cursor, batch, cursor->next_packet,
					    cursor->packets.problem);
			return true;
		}
		cursor->next_packet += packet->size;
		cursor->read_up_to = packet->offset + (packet->events_start + 7) / 8;
		if (!cursor->at_file_start || !ctf_is_repeat(&packet->summary, &cursor->previous)) {
			enter_packet(cursor, batch);
			return true;
		}
	}
}

static bool is_cut(const struct ctf_cursor *cursor)
{
	return cursor->next_packet > current_file(cursor)->size;
}

static uint64_t event_offset(const struct ctf_cursor *cursor)
{
	return cursor->packet.offset + cursor->events.decoder.position / 8;
}

/* Ends the packet. If it runs past the file's end, reports that and looks for later packets. */
static void leave_packet(struct ctf_cursor *cursor, struct batch *batch)
{
	cursor->in_packet = false;
	cursor->packets.clock_owner = cursor->packet.class;
	cursor->packets.clock = max(cursor->events.decoder.clock, cursor->packet.summary.end);
	cursor->read_up_to = max(cursor->read_up_to, event_offset(cursor));
	if (!is_cut(cursor))
		return;
	AUTO_FREE char *problem = xasprintf(
		"the file ends at %" PRIu64 ", in the packet of %" PRIu64 " bytes at %" PRIu64,
		current_file(cursor)->size, cursor->packet.size, cursor->packet.offset);

	skip_to_next_packet(cursor, batch, event_offset(cursor), problem);
}

static bool can_resync(const struct ctf_cursor *cursor)
{
	return !cursor->events.is_framed && !is_growing(cursor) && !cursor->packet.offset &&
	       cursor->events.decoder.position % 8 == 0 &&
	       cursor->events.class->fast_header.timestamp.mask > UINT16_MAX;
}

/* A boot banner may read as an event or two before it fails. */
static bool starts_with_junk(const struct ctf_cursor *cursor)
{
	const struct ctf_event_reader *events = &cursor->events;
	uint64_t offset = event_offset(cursor);

	if (events->decoder.position != cursor->packet.events_start || !can_resync(cursor))
		return false;
	struct ctf_probe probe = ctf_probe_events(events, current_file(cursor), offset);

	return probe.is_unreadable && !probe.rises &&
	       ctf_find_events(events, current_file(cursor), &offset).is_in_sync;
}

/* Reports the junk, and skips to the next readable events. Returns false if there are none. */
static bool skip_junk(struct ctf_cursor *cursor, struct batch *batch, const char *problem)
{
	struct ctf_event_reader *events = &cursor->events;
	uint64_t offset = event_offset(cursor) + 1;
	struct ctf_probe probe = ctf_find_events(events, current_file(cursor), &offset);

	if (!probe.is_in_sync)
		return false;
	if (cursor->latest == TIME_MIN)
		cursor->first_time = time_of(cursor, probe.first);
	add_damage(cursor, batch, max(time_of(cursor, probe.first), position_time(cursor)),
		   event_offset(cursor), "%s; reading goes on at offset %" PRIu64, problem, offset);
	events->decoder.position = 8 * offset;
	return true;
}

/* Events do not record their length, so the rest of the packet is skipped after a bad one. */
static void abandon_event(struct ctf_cursor *cursor, struct batch *batch, const char *cause)
{
	AUTO_FREE char *problem = xasprintf("an event is unreadable: %s", cause);

	/* A buffer dumped from memory ends with unused zeros, which are not damage. */
	if (!cursor->events.is_framed && !is_growing(cursor) && cursor->latest != TIME_MIN &&
	    ctf_only_zeros_follow(current_file(cursor), event_offset(cursor))) {
		leave_packet(cursor, batch);
		return;
	}
	if (can_resync(cursor) && skip_junk(cursor, batch, problem))
		return;
	add_damage(cursor, batch, time_of(cursor, cursor->packet.summary.end), event_offset(cursor),
		   "%s; the rest of its packet is left out", problem);
	leave_packet(cursor, batch);
}

/*
 * Handles a counter that wrapped, or a board that was reset. The elapsed time is not recorded, so
 * later events are shifted to follow the last one, after a gap.
 */
static void restart_clock(struct ctf_cursor *cursor, struct batch *batch)
{
	struct ctf_event_reader *events = &cursor->events;
	int64_t step = time_of(cursor, events->min_clock) - time_of(cursor, events->clock);

	add_damage(
		cursor, batch, position_time(cursor) + 1, event_offset(cursor),
		"time steps back by %" PRId64
		" ns, as if a 32-bit counter wrapped or the system restarted; later events are moved to follow on, and the time that passed there is unknown",
		step);
	events->shift += step + 1;
	events->min_clock = events->decoder.clock = events->clock;
}

static void note_step_back(struct ctf_cursor *cursor, struct batch *batch)
{
	struct ctf_event_reader *events = &cursor->events;
	bool looks_wrapped = events->min_clock >> 31 == 1 && !(events->clock >> 31);

	if (can_resync(cursor) && events->clock < events->min_clock / 2 &&
	    time_of(cursor, events->min_clock) < TIME_MAX / 2 && events->shift < MAX_SHIFT) {
		struct ctf_probe probe =
			ctf_probe_events(events, current_file(cursor), event_offset(cursor));

		if (probe.count > 1 && probe.second < events->min_clock) {
			restart_clock(cursor, batch);
			return;
		}
	}
	if (!cursor->stepped_back)
		add_damage(cursor, batch, position_time(cursor), event_offset(cursor),
			   "time steps back by %" PRIu64
			   " ns%s; the events keep their recorded times",
			   (uint64_t)time_of(cursor, events->min_clock) -
				   time_of(cursor, events->clock),
			   looks_wrapped ? ", as if a 32-bit counter wrapped" : "");
	cursor->stepped_back = true;
	events->min_clock = events->clock;
}

static void note_late_event(struct ctf_cursor *cursor, struct batch *batch)
{
	struct ctf_event_reader *events = &cursor->events;

	if (!cursor->stream->trace->has_late_events)
		add_damage(
			cursor, batch, position_time(cursor), event_offset(cursor),
			"an event is %" PRIu64
			" ns later than the end of its packet; the events keep their recorded times",
			(uint64_t)time_of(cursor, events->clock) -
				time_of(cursor, events->max_clock));
	events->max_clock = events->class->clock.last_value;
}

static bool packet_is_done(const struct ctf_cursor *cursor)
{
	const struct ctf_packet *packet = &cursor->packet;
	uint64_t position = cursor->events.decoder.position;

	/* Only a content size can tell the last few bits from padding. */
	if (!ctf_has(&packet->framing, CTF_CONTENT_SIZE))
		position = ctf_align(position, 8);
	return position >= packet->events_end;
}

/* Points the decoder at up to @size bytes of the packet, and the rest of the batch's block. */
static size_t load_chunk(struct ctf_cursor *cursor, struct batch *batch, size_t size, size_t room)
{
	struct ctf_decoder *decoder = &cursor->events.decoder;
	const struct ctf_packet *packet = &cursor->packet;

	decoder->data_offset = decoder->position / 8;
	size = min(size, (packet->events_end + 7) / 8 - decoder->data_offset);
	uint8_t *data = batch_reserve(batch, size + room);
	size_t got = file_read(current_file(cursor), event_offset(cursor), data, size);
	bool is_whole = got == size;

	size = got;
	decoder->data = batch_alloc(batch, size);
	decoder->end = min(packet->events_end, 8 * (decoder->data_offset + size));
	cursor->events.has_more = is_whole && decoder->end < packet->events_end &&
				  event_offset(cursor) + size < current_file(cursor)->size;
	decoder->out = batch->free_at;
	decoder->out_end = batch->free_end;
	return size;
}

/* Sets each event's CPU from its "cpu_id" field, since Zephyr has one stream for all CPUs. */
static void take_cpus(const struct ctf_stream_class *class, struct batch *batch, uint32_t first)
{
	for (struct event *event = batch->events + first; event < batch->events + batch->count;
	     event++) {
		const struct field *field = map_get(&class->cpu_fields, event->class->index);
		uint64_t cpu = field ? field_integer(field, event_scope(event, SCOPE_PAYLOAD))
				     : UINT64_MAX;

		if (cpu <= INT32_MAX)
			event->cpu = (int32_t)cpu;
	}
}

static enum ctf_status read_chunk(struct ctf_cursor *cursor, struct batch *batch)
{
	struct ctf_event_reader *events = &cursor->events;
	uint32_t first = batch->count;
	uint64_t start = events->decoder.position;
	enum ctf_status status = ctf_read_events(events, batch);

	batch->free_at = events->decoder.out;
	if (events->decoder.position == start)
		return status;
	if (!events->is_framed && events->cpu == NO_ID && events->class->cpu_fields.count)
		take_cpus(events->class, batch, first);
	/* Old barectf has events before the start of their packet, and so before its gaps. */
	for (uint32_t i = 0; i < first && first < batch->count; i++)
		batch->events[i].time = min(batch->events[i].time, batch->events[first].time);
	batch->watermark = cursor->latest = time_of(cursor, events->min_clock);
	return status;
}

/* Reads at least one event, enlarging the chunk as needed. Otherwise returns the cause. */
static enum ctf_status read_some(struct ctf_cursor *cursor, struct batch *batch)
{
	const struct ctf_decoder *decoder = &cursor->events.decoder;
	size_t size = min(cursor->read_size ?: SIZE_MAX, batch->chunk_size), room = 0;
	uint64_t start = decoder->position;

	for (;;) {
		size_t got = load_chunk(cursor, batch, size, room);
		enum ctf_status status = read_chunk(cursor, batch);
		size_t used = (decoder->position - start) / 8;

		/* Adapt the read size, so that no more is read than a batch can hold. */
		if (status == CTF_NO_ROOM || batch_is_full(batch))
			cursor->read_size = max(used, batch->chunk_size / 16);
		else if (cursor->read_size && got == size)
			cursor->read_size = min(size + size / 8, batch->chunk_size);
		if (status != CTF_SHORT && status != CTF_NO_ROOM)
			return got || status ? status : CTF_SHORT;
		if (decoder->position != start)
			return CTF_DONE;
		if (status == CTF_SHORT && got < size)
			return CTF_SHORT;
		if ((status == CTF_SHORT ? size : room) >= CTF_MAX_EVENT_SIZE)
			return CTF_NO_ROOM;
		batch->free_at = (uint8_t *)decoder->data;
		if (status == CTF_SHORT)
			size = min(4 * size, (size_t)CTF_MAX_EVENT_SIZE);
		else
			room = min(4 * max(room, batch->chunk_size), (size_t)CTF_MAX_EVENT_SIZE);
	}
}

static void read_packet_events(struct ctf_cursor *cursor, struct batch *batch)
{
	const struct view *context = &cursor->packet.context;
	AUTO_FREE char *problem = NULL;

	batch->context = *context;
	batch->context.data =
		memcpy(batch_alloc(batch, context->size), context->data, context->size);
	if (starts_with_junk(cursor)) {
		skip_junk(cursor, batch, "the stream does not begin with events");
		return;
	}
	enum ctf_status status = packet_is_done(cursor) ? CTF_DONE : read_some(cursor, batch);
	bool input_is_whole = cursor->events.decoder.end == cursor->packet.events_end;

	if (packet_is_done(cursor) || (status == CTF_SHORT && is_cut(cursor) && !input_is_whole))
		leave_packet(cursor, batch);
	else if (status == CTF_BAD_TIME && cursor->events.clock < cursor->events.min_clock)
		note_step_back(cursor, batch);
	else if (status == CTF_BAD_TIME)
		note_late_event(cursor, batch);
	else if (status == CTF_SHORT)
		problem = xstrdup(input_is_whole ? "it runs past the packet's content"
						 : "the file cannot be read");
	else if (status == CTF_NO_ROOM)
		problem = xasprintf("it is past the limit of %d MB", CTF_MAX_EVENT_SIZE >> 20);
	else if (status == CTF_UNKNOWN_ID)
		problem = xasprintf("its id %" PRIu64 " is not declared", cursor->events.id);
	else if (status == CTF_INVALID)
		problem = xstrdup(cursor->events.decoder.problem);
	if (problem)
		abandon_event(cursor, batch, problem);
}

static bool cursor_read(struct cursor *base, struct batch *batch)
{
	struct ctf_cursor *cursor = container_of(base, struct ctf_cursor, cursor);

	if (!cursor->in_packet && !find_next_packet(cursor, batch))
		return false;
	if (cursor->in_packet)
		read_packet_events(cursor, batch);
	return true;
}

static void cursor_close(struct cursor *base)
{
	struct ctf_cursor *cursor = container_of(base, struct ctf_cursor, cursor);

	ctf_packet_reader_free(&cursor->packets);
	free(cursor);
}

static bool start_at(struct ctf_cursor *cursor, const struct ctf_seek_point *point)
{
	if (!ctf_read_packet(&cursor->packets, cursor->stream->files.items[point->file],
			     point->offset, &cursor->packet) ||
	    cursor->packet.class != cursor->stream->class ||
	    cursor->packet.summary.begin != point->begin)
		return false;
	cursor->file = point->file;
	cursor->next_packet = cursor->read_up_to = point->offset;
	cursor->previous = point->previous;
	cursor->is_first = false;
	cursor->latest = time_of(cursor, min(point->previous.end, point->begin));
	cursor->cursor.start = time_of(cursor, point->begin);
	return true;
}

static void seek(struct ctf_cursor *cursor, int64_t begin)
{
	const struct ctf_seek_point *points = cursor->stream->points.items;
	size_t earlier = 0;

	for (size_t end = cursor->stream->points.count; earlier < end;) {
		size_t middle = earlier + (end - earlier) / 2;

		if (time_of(cursor, points[middle].begin) < begin)
			earlier = middle + 1;
		else
			end = middle;
	}
	while (earlier && !start_at(cursor, &points[earlier - 1]))
		earlier--;
}

static struct ctf_cursor *create_cursor(const struct source *source,
					const struct ctf_stream *stream, const bool *wanted)
{
	struct ctf_cursor *cursor = xmalloc(sizeof(*cursor));

	*cursor = (struct ctf_cursor){
		.cursor = { cursor_read, cursor_close, TIME_MIN },
		.source = source,
		.stream = stream,
		.events = { .class = stream->class, .wanted = wanted, .cpu = NO_ID },
		.is_first = true,
		.first_time = stream->first_time,
		.latest = TIME_MIN,
	};
	ctf_packet_reader_init(&cursor->packets, stream->trace);
	cursor->events.decoder.slots = cursor->packets.slots;
	return cursor;
}

struct cursor *ctf_open_cursor(const struct source *source, const struct cursor_request *request)
{
	const struct ctf_stream *stream =
		&container_of(source, struct ctf_source, source)->streams.items[request->stream];
	struct ctf_cursor *cursor = create_cursor(source, stream, request->wanted);

	seek(cursor, request->begin);
	return &cursor->cursor;
}

struct cursor *ctf_open_growing_cursor(const struct source *source, const struct ctf_stream *stream,
				       bool is_from_start)
{
	struct ctf_cursor *cursor = create_cursor(source, stream, NULL);

	cursor->events.class = stream->trace->stream_classes.items[0];
	cursor->is_first = is_from_start;
	return &cursor->cursor;
}

bool ctf_read_growing_cursor(struct cursor *base, const bool *wanted, struct batch *batch)
{
	struct ctf_cursor *cursor = container_of(base, struct ctf_cursor, cursor);
	const struct file *file = current_file(cursor);

	cursor->events.wanted = wanted;
	cursor->read_up_to = max(cursor->read_up_to, file->memory_offset);
	return cursor_read(base, batch) && (cursor->in_packet || cursor->next_packet < file->size);
}

void ctf_cursor_change_trace(struct cursor *base)
{
	struct ctf_cursor *cursor = container_of(base, struct ctf_cursor, cursor);
	const struct ctf_trace *trace = cursor->stream->trace;
	bool has_clock = cursor->packets.clock_owner == cursor->events.class;
	uint64_t clock = cursor->packets.clock;

	cursor->events.class = map_get(&trace->stream_classes_by_id, cursor->events.class->id)
				       ?: trace->stream_classes.items[0];
	ctf_packet_reader_free(&cursor->packets);
	ctf_packet_reader_init(&cursor->packets, trace);
	cursor->packets.clock_owner = has_clock ? cursor->events.class : NULL;
	cursor->packets.clock = clock;
	cursor->events.decoder.slots = cursor->packets.slots;
}
