/* Delivers a stream's packets, watermarks and gaps to the feed. */
#include "formats/relay/state.h"

/* How long after some metadata the rest of it may still be on its way. */
#define METADATA_SETTLES (2 * NS_PER_SECOND)
#define TRIAL_CHUNK_SIZE (64 << 10)

void stream_advance(struct relay_stream *stream, int64_t time)
{
	if (time <= stream->position)
		return;
	stream->position = time;
	stream->moved_at = relay_now();
	feed_advance(stream->out, time);
}

static const struct source *source_of(const struct relay_stream *stream)
{
	return stream->trace->session->source->source;
}

static int64_t index_end(const struct relay_stream *stream)
{
	const struct relay_index *index = &stream->index;

	if (!ctf_growing_metadata(stream->trace->ctf))
		return TIME_MIN;
	return ctf_growing_time(stream->trace->ctf, index->stream_class_id, index->end);
}

int64_t stream_note_time(struct relay_stream *stream)
{
	struct relay_source *source = stream->trace->session->source;

	trace_compile(stream->trace, true);
	int64_t end = index_end(stream);

	/* Until a packet arrives, assume that events before the first beacon were missed. */
	if (!stream->from_start && !stream->had_packet && stream->unread_until == TIME_MIN)
		stream->unread_until = end;
	if (end > source->latest) {
		source->latest = end;
		source->latest_at = relay_now();
	}
	return end;
}

/* Returns the stream's position, or the source's latest time if it has no position yet. */
static int64_t gap_time(const struct relay_stream *stream)
{
	int64_t latest = stream->trace->session->source->latest;

	return stream->position != TIME_MIN ? stream->position : max(latest, 0);
}

/* A stream with no position may have lost events since its trace began. */
static void save_gap(struct relay *relay, const struct relay_stream *stream, int64_t end)
{
	const struct relay_trace *trace = stream->trace;
	int64_t begin = stream->position != TIME_MIN ? stream->position
						     : min(trace->begin, gap_time(stream));

	saved_gaps_add(relay, trace->session->source, trace->save_folder, trace->is_userspace,
		       begin, end);
}

void stream_mark_damage(struct relay *relay, struct relay_stream *stream, const char *cause)
{
	struct batch *batch = feed_take_batch(stream->out);
	int64_t begin = gap_time(stream);
	int64_t end = stream->index.status == INDEX_PACKET ? index_end(stream) : begin;

	batch_add_damage(batch, source_of(stream), NO_ID, begin, end, stream->path,
			 stream->index.offset, "%s", cause);
	feed_put_batch(stream->out, batch);
	save_gap(relay, stream, end);
}

int64_t stream_mark_outage(struct relay *relay, struct relay_stream *stream)
{
	int64_t now = source_time_at(stream->trace->session->source, relay_now());
	struct batch *batch = feed_take_batch(stream->out);

	batch_add_loss(batch, source_of(stream), NO_ID, gap_time(stream),
		       (struct gap){ .end = now });
	feed_put_batch(stream->out, batch);
	save_gap(relay, stream, now);
	return max(now, gap_time(stream));
}

void stream_end_outage(struct relay *relay, const struct relay_stream *stream)
{
	struct relay_source *source = stream->trace->session->source;
	int64_t begin = source->outage_marked[stream->trace->is_userspace];
	int64_t now = source_time_at(source, relay_now());

	source->outage_marked[stream->trace->is_userspace] = TIME_MIN;
	if (begin == TIME_MIN || now <= begin)
		return;
	/* The loss needs its own stream, since the next packet may begin before the outage. */
	struct feed_stream *out =
		feed_add_stream(&relay->feed, source->source, stream->trace->is_userspace);
	struct batch *batch = feed_take_batch(out);

	batch_add_loss(batch, source->source, NO_ID, begin, (struct gap){ .end = now });
	feed_put_batch(out, batch);
	feed_end_stream(out);
	saved_gaps_add(relay, source, stream->trace->save_folder, stream->trace->is_userspace,
		       begin, now);
}

static void begin_decoding(struct relay *relay, struct relay_stream *stream)
{
	struct buffer *bytes = &stream->decoding.bytes;

	stream->decoding = stream->waiting;
	stream->waiting = (struct relay_packets){ 0 };
	relay->waiting_size -= bytes->size;
	if (!stream->ctf)
		stream->ctf = ctf_growing_stream_create(stream->trace->ctf, stream->path,
							stream->from_start);
	ctf_growing_put_packets(stream->ctf, bytes->data, bytes->size);
}

static void note_events(struct relay_source *source, const struct batch *batch)
{
	uint32_t first = 0;

	while (first < batch->count && event_is_gap(&batch->events[first]))
		first++;
	if (first == batch->count)
		return;
	source->first_event = min(source->first_event, batch->events[first].time);
	source->last_event = max(source->last_event, batch->events[batch->count - 1].time);
}

void packets_decode(struct relay *relay, struct relay_stream *stream)
{
	if (!stream->decoding.bytes.size)
		begin_decoding(relay, stream);
	struct batch *batch = feed_take_batch(stream->out);
	bool has_more = ctf_growing_read(stream->ctf, batch);

	/* A loss begins where the last packet ended, but a beacon may have gone further since. */
	for (uint32_t i = 0; i < batch->count && event_is_gap(&batch->events[i]); i++)
		if (batch->events[i].time < stream->position &&
		    event_gap(&batch->events[i]).end >= stream->position)
			batch->events[i].time = stream->position;
	if (batch->count)
		batch->watermark = max(batch->watermark, batch->events[batch->count - 1].time);
	note_events(stream->trace->session->source, batch);
	stream->position = max(stream->position, batch->watermark);
	stream->moved_at = relay_now();
	feed_put_batch(stream->out, batch);
	if (has_more)
		return;
	buffer_free(&stream->decoding.bytes);
	stream_advance(stream, stream->decoding.end);
	stream->asked_at = 0;
}

/* Reports a packet as damage. If earlier packets are still waiting, it is retried later. */
static void skip_packet(struct relay *relay, struct relay_stream *stream, const char *cause)
{
	if (stream_has_packets(stream))
		return;
	AUTO_FREE char *message = xasprintf("a packet is left out: %s", cause);

	stream_mark_damage(relay, stream, message);
	stream_advance(stream, index_end(stream));
	stream->index.status = INDEX_NONE;
	stream->asked_at = stream->stuck_at = 0;
}

static bool can_wait(const struct relay_stream *stream)
{
	return relay_now() - stream->stuck_at < stream_timeout(stream);
}

/* The relay may have only a part of the metadata so far. */
static bool can_decode(struct relay *relay, struct relay_stream *stream)
{
	struct relay_trace *trace = stream->trace;
	bool may_grow = trace->has_metadata_stream && !trace->skipped_faults && can_wait(stream);

	if (trace_compile(trace, may_grow))
		return true;
	if (!may_grow)
		skip_packet(relay, stream,
			    trace->fault ? trace->fault->message
					 : "the relay has no metadata for it");
	return false;
}

static bool is_readable(const struct relay_stream *stream, const struct buffer *packet)
{
	struct ctf_growing_stream *trial =
		ctf_growing_stream_create(stream->trace->ctf, stream->path, false);
	struct batch *batch = batch_create(TRIAL_CHUNK_SIZE);
	bool is_damaged = false;

	ctf_growing_put_packets(trial, packet->data, packet->size);
	for (bool has_more = true; has_more && !is_damaged; batch_reset(batch)) {
		has_more = ctf_growing_read(trial, batch);
		for (uint32_t i = 0; i < batch->count; i++)
			is_damaged |= batch->events[i].class->role == ROLE_DAMAGE;
	}
	batch_destroy(batch);
	ctf_growing_stream_destroy(trial);
	return !is_damaged;
}

/*
 * On a busy machine a packet can overtake the declarations of its events. So while metadata is
 * still coming, a packet is decoded on trial, and one that fails is asked for again.
 */
static bool is_ahead_of_metadata(const struct relay_stream *stream, const struct buffer *packet)
{
	const struct relay_trace *trace = stream->trace;

	return trace->has_metadata_stream && !trace->session->connection.peer->stop_by &&
	       stream->stuck_at - trace->grown_at < METADATA_SETTLES &&
	       relay_now() - stream->stuck_at < METADATA_SETTLES && !is_readable(stream, packet);
}

static struct error *take_packet(struct relay *relay, struct relay_stream *stream)
{
	AUTO_BUFFER packet = { 0 };
	enum relay_result result;

	TRY(relay_read_packet(stream_connection(stream), &stream->index, &packet, &result));
	if (result == RELAY_REFUSED || (result == RELAY_NOT_YET && !can_wait(stream)))
		skip_packet(relay, stream, "the relay does not give it");
	if (result != RELAY_GIVEN || is_ahead_of_metadata(stream, &packet))
		return NULL;
	saved_gaps_note_packet(stream);
	TRY(trace_save_packet(relay, stream, &packet));
	relay->waiting_size += packet.size;
	if (stream->waiting.bytes.size) {
		buffer_add(&stream->waiting.bytes, packet.data, packet.size);
	} else {
		stream->waiting.bytes = packet;
		packet = (struct buffer){ 0 };
	}
	stream->waiting.end = index_end(stream);
	stream->had_packet = true;
	stream->index.status = INDEX_NONE;
	stream->stuck_at = relay->protocol_errors = 0;
	return NULL;
}

struct error *packets_fetch(struct relay *relay, struct relay_stream **streams, size_t count)
{
	size_t asked = 0;

	for (size_t i = 0; i < count; i++)
		if (streams[i]->stuck_at)
			TRY(traces_fetch_metadata(streams[i]->trace));
	for (size_t i = 0; i < count; i++) {
		struct relay_stream *stream = streams[i];

		stream->asked_at = relay_now();
		stream->stuck_at = stream->stuck_at ?: stream->asked_at;
		if (!can_decode(relay, stream))
			continue;
		relay_ask_packet(stream_connection(stream), stream->id, &stream->index);
		streams[asked++] = stream;
	}
	for (size_t i = 0; i < asked; i++)
		TRY(take_packet(relay, streams[i]));
	return NULL;
}
