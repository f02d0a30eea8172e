#include "export/perfetto/stream.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "export/perfetto/perfetto.h"

enum {
	FLUSH_SIZE = 256 << 10,

	SEQUENCE_BEGINS = 1,
	SEQUENCE_USES_NAMES = 2,

	MARK_BEGIN = 1,
	MARK_END = 2,
	MARK_INSTANT = 3,
};

/* Perfetto reads a switch's state by the kernel's version. Ours are those of 4.15 and later. */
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
	Pf__Packet packet = PF__PACKET__INIT;
	Pf__System system = PF__SYSTEM__INIT;
	Pf__Uname uname = PF__UNAME__INIT;
	const char *release = NULL, *architecture = NULL;

	vector_for_each(trace, &timeline->traces)
		if (trace->machine == machine) {
			release = release ?: trace->source->kernel_release;
			architecture = architecture ?: trace->source->arch;
		}
	uname.system = "Linux";
	uname.release = (char *)release_for_states(release);
	uname.architecture = (char *)(architecture ?: "unknown");
	uname.version = "unknown";
	system.uname = &uname;
	system.machine_name = (char *)exported_machine_name(machine);
	packet.system = &system;
	packet.has_flags = true;
	packet.flags = SEQUENCE_BEGINS;
	stream_add(stream, machine, &packet);
}

struct error *stream_open(struct perfetto_stream *stream, const char *path,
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
	buffer_add_text(&stream->out, PERFETTO_SIGNATURE);
	stream->sequence_count = timeline->machines.count;
	stream->sequences = xcalloc(stream->sequence_count, sizeof(*stream->sequences));
	vector_for_each(machine, &timeline->machines)
		describe_machine(stream, timeline, *machine);
	return NULL;
}

static void flush(struct perfetto_stream *stream)
{
	if (!stream->error && !write_all(stream->descriptor, stream->out.data, stream->out.size))
		stream->error = error_errno("cannot write %s", stream->path);
	stream->out.size = 0;
}

void stream_close(struct perfetto_stream *stream)
{
	flush(stream);
	if (close(stream->descriptor) && !stream->error)
		stream->error = error_errno("cannot write %s", stream->path);
	for (size_t i = 0; i < stream->sequence_count; i++) {
		map_free(&stream->sequences[i].mark_names);
		map_free(&stream->sequences[i].argument_names);
	}
	free(stream->sequences);
	arena_free(&stream->arena);
	buffer_free(&stream->out);
}

void append_message(struct buffer *out, const ProtobufCMessage *message)
{
	char *at = buffer_reserve(out, protobuf_c_message_get_packed_size(message));

	out->size += protobuf_c_message_pack(message, (uint8_t *)at);
}

void stream_add(struct perfetto_stream *stream, const struct machine *machine, Pf__Packet *packet)
{
	Pf__File file = PF__FILE__INIT;

	/* Sequence 1 is that of Perfetto's own service. */
	packet->sequence = machine->index + 2;
	packet->has_machine = machine->index != 0;
	packet->machine = machine->index;
	file.packet = packet;
	append_message(&stream->out, &file.base);
	if (stream->out.size >= FLUSH_SIZE)
		flush(stream);
}

struct perfetto_place stream_add_track(struct perfetto_stream *stream, struct perfetto_place parent,
				       const char *name)
{
	Pf__Packet packet = PF__PACKET__INIT;
	Pf__Track track = PF__TRACK__INIT;

	track.id = ++stream->last_track;
	track.name = (char *)name;
	track.has_parent = parent.track != 0;
	track.parent = parent.track;
	packet.track = &track;
	stream_add(stream, parent.machine, &packet);
	return (struct perfetto_place){ parent.machine, track.id };
}

static uint64_t name_number(struct perfetto_stream *stream, const struct machine *machine,
			    const char *text, bool is_argument)
{
	struct sequence *sequence = &stream->sequences[machine->index];
	struct map *known = is_argument ? &sequence->argument_names : &sequence->mark_names;
	const uint64_t *number = map_get(known, (uintptr_t)text);

	if (likely(number))
		return *number;
	Pf__Packet packet = PF__PACKET__INIT;
	Pf__Names names = PF__NAMES__INIT;
	Pf__Name name = PF__NAME__INIT;

	name.number = known->count + 1;
	name.text = (char *)text;
	*(is_argument ? &names.argument : &names.mark) = &name;
	packet.names = &names;
	stream_add(stream, machine, &packet);
	map_put(known, (uintptr_t)text,
		arena_copy(&stream->arena, &name.number, sizeof(name.number)));
	return name.number;
}

Pf__Argument stream_argument(struct perfetto_stream *stream, const struct machine *machine,
			     const char *name)
{
	Pf__Argument argument = PF__ARGUMENT__INIT;

	argument.name = name_number(stream, machine, name, true);
	return argument;
}

static void add_mark(struct perfetto_stream *stream, struct perfetto_place place, uint32_t type,
		     const char *name, int64_t time, struct arguments arguments)
{
	Pf__Packet packet = PF__PACKET__INIT;
	Pf__Mark mark = PF__MARK__INIT;

	mark.type = type;
	mark.track = place.track;
	mark.arguments = arguments.items;
	mark.n_arguments = arguments.count;
	if (name) {
		mark.has_name = packet.has_flags = true;
		mark.name = name_number(stream, place.machine, name, false);
		packet.flags = SEQUENCE_USES_NAMES;
	}
	packet.has_time = true;
	packet.time = stream_time(stream, time);
	packet.mark = &mark;
	stream_add(stream, place.machine, &packet);
}

void stream_add_slice(struct perfetto_stream *stream, struct perfetto_place place, const char *name,
		      struct time_range range, struct arguments arguments)
{
	add_mark(stream, place, MARK_BEGIN, name, range.begin, arguments);
	add_mark(stream, place, MARK_END, NULL, range.end, NO_ARGUMENTS);
}

void stream_add_instant(struct perfetto_stream *stream, struct perfetto_place place,
			const char *name, int64_t time, struct arguments arguments)
{
	add_mark(stream, place, MARK_INSTANT, name, time, arguments);
}
