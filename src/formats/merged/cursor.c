/* A cursor of the CTF reader, whose events get back their own classes, CPUs, threads and times. */
#include "formats/merged/merged.h"

struct merged_cursor {
	struct cursor cursor;
	struct cursor *ctf;
	const struct source *source;
	const struct merged_stream *stream;
	bool needs_final_gap, has_only_gap_left;
	bool wanted[]; /* By the CTF class's index. */
};

static inline int32_t extra_id(const struct field *field, struct view context)
{
	return field ? (int32_t)field_integer(field, context) : NO_ID;
}

static void restore_extras(const struct merged_trace *trace, const struct field *const *extras,
			   struct event *event)
{
	struct view context = event_scope(event, SCOPE_CONTEXT);

	if (unlikely(extras[EXTRA_TIME]))
		event->time = (int64_t)field_integer(extras[EXTRA_TIME], context);
	event->tid = extra_id(extras[EXTRA_TID], context);
	event->pid = extra_id(extras[EXTRA_PID], context);
	event->vm = extra_id(extras[EXTRA_VM], context);
	event->vcpu = extra_id(extras[EXTRA_VCPU], context);
	if (extras[EXTRA_COMM]) {
		struct text comm = field_text(extras[EXTRA_COMM], context);
		const struct string_entry *entry =
			string_map_find(&trace->comms, comm.data, comm.length);

		event->comm = entry ? entry->text : NULL;
	}
}

/* Rebuilds a gap's payload as a struct gap, from the fields that the CTF reader decoded. */
static void restore_gap(const struct field *const *fields, struct event *event)
{
	struct view payload = event_scope(event, SCOPE_PAYLOAD);
	struct text message = { "", 0 };
	struct gap gap = {
		.end = max((int64_t)field_integer(fields[GAP_END], payload), event->time),
		.events = field_integer(fields[GAP_EVENTS], payload),
		.packets = field_integer(fields[GAP_PACKETS], payload),
	};

	if (fields[GAP_MESSAGE])
		message = field_text(fields[GAP_MESSAGE], payload);

	uint8_t *data = batch_alloc(event->batch, sizeof(gap) + message.length + 1);

	memcpy(data, &gap, sizeof(gap));
	memcpy(data + sizeof(gap), message.data, message.length);
	data[sizeof(gap) + message.length] = '\0';
	event->data = data;
	event->size = sizeof(gap) + message.length + 1;
}

/* Returns whether to keep the event. */
static inline bool restore_event(const struct source *source, const struct merged_trace *trace,
				 int32_t cpu, struct event *event)
{
	const struct class_mapping *mapping = &trace->mappings.items[event->class->index];

	event->cpu = cpu;
	event->tid = event->pid = NO_ID;
	event->comm = NULL;
	if (unlikely(!mapping->class || mapping->class->source != source)) {
		/* Drop the losses in packets' counters. The side streams have them exactly. */
		bool is_fresh_damage = event->class->role == ROLE_DAMAGE;

		event->class = source->damage_class;
		return is_fresh_damage;
	}
	if (mapping->has_extras)
		restore_extras(trace, mapping->extras, event);
	if (unlikely(mapping->gap[GAP_END]))
		restore_gap(mapping->gap, event);
	event->class = mapping->class;
	return true;
}

void merged_restore_batch(const struct source *source, int32_t cpu, struct batch *batch)
{
	const struct merged_trace *trace =
		container_of(source, struct merged_source, source)->trace;
	struct event *kept = batch->events, *end = batch->events + batch->count;

	for (struct event *event = batch->events; event < end; event++) {
		if (unlikely(!restore_event(source, trace, cpu, event)))
			continue;
		if (unlikely(kept != event))
			*kept = *event;
		kept++;
	}
	batch->count = kept - batch->events;
}

static bool read_batch(struct cursor *base, struct batch *batch)
{
	struct merged_cursor *cursor = container_of(base, struct merged_cursor, cursor);
	const struct merged_stream *stream = cursor->stream;

	if (unlikely(cursor->has_only_gap_left)) {
		struct gap gap = {
			container_of(cursor->source, struct merged_source, source)->gap_end
		};

		batch_add_loss(batch, cursor->source, stream->cpu, stream->gap_begin, gap);
		return false;
	}
	bool more = cursor->ctf->read(cursor->ctf, batch);

	merged_restore_batch(cursor->source, stream->cpu, batch);
	if (more || !cursor->needs_final_gap)
		return more;
	cursor->has_only_gap_left = true;
	batch->watermark = min(batch->watermark, stream->gap_begin);
	return true;
}

static void close_cursor(struct cursor *base)
{
	struct merged_cursor *cursor = container_of(base, struct merged_cursor, cursor);

	cursor->ctf->close(cursor->ctf);
	free(cursor);
}

struct cursor *merged_open_cursor(const struct source *source, const struct cursor_request *request)
{
	const struct merged_source *merged = container_of(source, struct merged_source, source);
	const struct merged_stream *stream = &merged->streams.items[request->stream];
	const struct source *ctf = merged->trace->ctf;
	struct merged_cursor *cursor = xcalloc(1, sizeof(*cursor) + ctf->classes.count);

	for (size_t i = 0; i < ctf->classes.count; i++) {
		const struct event_class *class = merged->trace->mappings.items[i].class;

		cursor->wanted[i] =
			class && class->source == source && request->wanted[class->index];
	}
	cursor->wanted[ctf->damage_class->index] = request->wanted[source->damage_class->index];
	cursor->ctf =
		ctf->open_cursor(ctf, &(struct cursor_request){ stream->ctf_stream, request->begin,
								cursor->wanted });
	cursor->cursor = (struct cursor){ read_batch, close_cursor, cursor->ctf->start };
	cursor->source = source;
	cursor->stream = stream;
	cursor->needs_final_gap = merged->gap_end && stream->ends_in_gap;
	return &cursor->cursor;
}
