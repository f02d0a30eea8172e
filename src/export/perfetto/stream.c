#include "export/perfetto/stream.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "export/model_export.h"

enum {
	FLUSH_SIZE = 256 << 10,
	BUNDLE_SIZE = 2048,

	SEQ_INCREMENTAL_STATE_CLEARED = 1,
	SEQ_NEEDS_INCREMENTAL_STATE = 2,

	TYPE_SLICE_BEGIN = 1,
	TYPE_SLICE_END = 2,
	TYPE_INSTANT = 3,
};

static uint64_t timestamp_of(const struct perfetto_stream *stream, int64_t time)
{
	return max(subtract_saturating(time, stream->origin), (int64_t)0);
}

static void flush(struct perfetto_stream *stream)
{
	if (!stream->error && !write_all(stream->descriptor, stream->out.data, stream->out.size))
		stream->error = error_errno("cannot write %s", stream->path);
	stream->out.size = 0;
}

static void append_message(struct buffer *out, const ProtobufCMessage *message)
{
	char *at = buffer_reserve(out, protobuf_c_message_get_packed_size(message));

	out->size += protobuf_c_message_pack(message, (uint8_t *)at);
}

static void add_packet(struct perfetto_stream *stream, const struct machine *machine,
		       Pf__TracePacket *packet)
{
	Pf__Trace trace = MESSAGE(trace, .packet = packet);

	/* Sequence 1 belongs to Perfetto's own service. */
	packet->trusted_packet_sequence_id = machine->index + 2;
	packet->has_machine_id = machine->index != 0;
	packet->machine_id = machine->index;
	append_message(&stream->out, &trace.base);
	if (stream->out.size >= FLUSH_SIZE)
		flush(stream);
}

/* Perfetto decodes prev_state by the kernel's release. We write the flags of 4.15 and later. */
static const char *release_for_states(const char *release)
{
	int end = 0;

	/* Perfetto 47 aborts on a release of any other form. */
	sscanf(release ?: "", "%*3[0-9].%*3[0-9].%n", &end);
	return release && end && strverscmp(release, "4.15") >= 0 ? release : "4.15.0-assumed";
}

static void describe_machine(struct perfetto_stream *stream, const struct timeline *timeline,
			     const struct machine *machine)
{
	const char *release = NULL, *architecture = NULL;

	vector_for_each(trace, &timeline->traces)
		if (trace->machine == machine) {
			release = release ?: trace->source->kernel_release;
			architecture = architecture ?: trace->source->arch;
		}
	Pf__Utsname utsname = MESSAGE(utsname, .sysname = "Linux", .version = "unknown",
				      .release = (char *)release_for_states(release),
				      .machine = (char *)(architecture ?: "unknown"));
	Pf__SystemInfo system = MESSAGE(system_info, .utsname = &utsname,
					.machine_name = (char *)exported_machine_name(machine));
	Pf__TracePacket packet =
		MESSAGE(trace_packet, .system_info = &system, .has_sequence_flags = true,
			.sequence_flags = SEQ_INCREMENTAL_STATE_CLEARED);

	add_packet(stream, machine, &packet);
}

struct error *stream_open(struct perfetto_stream *stream, const char *path, const char *signature,
			  struct timeline *timeline)
{
	int64_t first = timeline_range(timeline).begin;
	char shift[UNIT_TEXT_SIZE];

	*stream = (struct perfetto_stream){ path, open(path, O_WRONLY | O_CLOEXEC) };
	if (stream->descriptor < 0)
		return error_errno("cannot create %s", path);
	if (first < 0) {
		stream->origin = (max(first, TIME_MIN / 2) / NS_PER_SECOND - 1) * NS_PER_SECOND;
		timeline_note(timeline, NOTE_WARNING,
			      "Perfetto has no times below zero, so all are %s seconds later there",
			      format_seconds(shift, -stream->origin));
	}
	buffer_add_text(&stream->out, signature);
	stream->sequence_count = timeline->machines.count;
	stream->sequences = xcalloc(stream->sequence_count, sizeof(*stream->sequences));
	vector_for_each(machine, &timeline->machines)
		describe_machine(stream, timeline, *machine);
	return NULL;
}

void stream_close(struct perfetto_stream *stream)
{
	flush(stream);
	if (close(stream->descriptor) && !stream->error)
		stream->error = error_errno("cannot write %s", stream->path);
	for (size_t i = 0; i < stream->sequence_count; i++) {
		map_free(&stream->sequences[i].event_names);
		map_free(&stream->sequences[i].annotation_names);
	}
	free(stream->sequences);
	arena_free(&stream->arena);
	buffer_free(&stream->out);
}

struct perfetto_track stream_add_track(struct perfetto_stream *stream, struct perfetto_track parent,
				       const char *name)
{
	Pf__TrackDescriptor track =
		MESSAGE(track_descriptor, .uuid = ++stream->last_uuid, .name = (char *)name,
			.has_parent_uuid = parent.uuid != 0, .parent_uuid = parent.uuid);
	Pf__TracePacket packet = MESSAGE(trace_packet, .track_descriptor = &track);

	add_packet(stream, parent.machine, &packet);
	return (struct perfetto_track){ parent.machine, track.uuid };
}

void stream_add_descriptor(struct perfetto_stream *stream, const struct machine *machine,
			   int64_t time, Pf__TrackDescriptor *descriptor)
{
	Pf__TracePacket packet =
		MESSAGE(trace_packet, .track_descriptor = descriptor, .has_timestamp = true,
			.timestamp = timestamp_of(stream, time));

	add_packet(stream, machine, &packet);
}

static uint64_t intern_name(struct perfetto_stream *stream, const struct machine *machine,
			    const char *text, bool is_annotation)
{
	struct packet_sequence *sequence = &stream->sequences[machine->index];
	struct map *known = is_annotation ? &sequence->annotation_names : &sequence->event_names;
	const uint64_t *iid = map_get(known, (uintptr_t)text);

	if (likely(iid))
		return *iid;
	Pf__EventName name = MESSAGE(event_name, .iid = known->count + 1, .name = (char *)text);
	Pf__InternedData data = PF__INTERNED_DATA__INIT;
	Pf__TracePacket packet = MESSAGE(trace_packet, .interned_data = &data);

	*(is_annotation ? &data.debug_annotation_names : &data.event_names) = &name;
	add_packet(stream, machine, &packet);
	map_put(known, (uintptr_t)text, arena_copy(&stream->arena, &name.iid, sizeof(name.iid)));
	return name.iid;
}

Pf__DebugAnnotation stream_annotation(struct perfetto_stream *stream, const struct machine *machine,
				      const char *name)
{
	return (Pf__DebugAnnotation)MESSAGE(debug_annotation,
					    .name_iid = intern_name(stream, machine, name, true));
}

static void add_track_event(struct perfetto_stream *stream, struct perfetto_track track,
			    uint32_t type, const char *name, int64_t time,
			    struct annotations annotations)
{
	Pf__TrackEvent event = MESSAGE(track_event, .type = type, .track_uuid = track.uuid,
				       .debug_annotations = annotations.items,
				       .n_debug_annotations = annotations.count);
	Pf__TracePacket packet = MESSAGE(trace_packet, .track_event = &event, .has_timestamp = true,
					 .timestamp = timestamp_of(stream, time));

	if (name) {
		event.has_name_iid = packet.has_sequence_flags = true;
		event.name_iid = intern_name(stream, track.machine, name, false);
		packet.sequence_flags = SEQ_NEEDS_INCREMENTAL_STATE;
	}
	add_packet(stream, track.machine, &packet);
}

void stream_add_slice(struct perfetto_stream *stream, struct perfetto_track track, const char *name,
		      struct time_range range, struct annotations annotations)
{
	add_track_event(stream, track, TYPE_SLICE_BEGIN, name, range.begin, annotations);
	add_track_event(stream, track, TYPE_SLICE_END, NULL, range.end, NO_ANNOTATIONS);
}

void stream_add_instant(struct perfetto_stream *stream, struct perfetto_track track,
			const char *name, int64_t time, struct annotations annotations)
{
	add_track_event(stream, track, TYPE_INSTANT, name, time, annotations);
}

void stream_flush_bundle(struct perfetto_stream *stream, struct ftrace_bundle *bundle)
{
	Pf__FtraceEventBundle cpu =
		MESSAGE(ftrace_event_bundle, .has_cpu = true, .cpu = bundle->cpu);
	Pf__TracePacket packet = MESSAGE(trace_packet, .has_ftrace_events = true);
	struct buffer *events = &bundle->events;

	if (!events->size)
		return;
	append_message(events, &cpu.base);
	packet.ftrace_events = (ProtobufCBinaryData){ events->size, (uint8_t *)events->data };
	add_packet(stream, bundle->machine, &packet);
	events->size = 0;
}

void stream_add_ftrace_event(struct perfetto_stream *stream, struct ftrace_bundle *bundle,
			     int64_t time, Pf__FtraceEvent *event)
{
	Pf__FtraceEventBundle one = MESSAGE(ftrace_event_bundle, .event = event);

	event->timestamp = timestamp_of(stream, time);
	append_message(&bundle->events, &one.base);
	if (bundle->events.size >= BUNDLE_SIZE)
		stream_flush_bundle(stream, bundle);
}
