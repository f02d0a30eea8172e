#include "record/output/packer.h"

#include "export/ctf/classes.h"
#include "symbols/symbols.h"

/* A lane has a stream that CTF readers see, and then one for loss and bookkeeping. */
enum {
	STREAMS_PER_LANE = 2,
	OWN_LANES = 3,
	PACKET_SIZE = 64 << 10,
};

#define IDS (1 << EXTRA_TID | 1 << EXTRA_PID)

/* An interrupt's event may get into a ring before an earlier one, which then keeps its own time. */
static void declare_class(struct packer *packer, const struct event_class *recorded)
{
	uint32_t shape = SHAPE_SELF_CONTAINED | (recorded->stream_class ? 0 : SHAPE_CPU) |
			 (recorded->role < ROLE_LOSS ? IDS : 0);
	struct output_trace *trace = &packer->trace;

	vector_add(&packer->classes);
	if (recorded->role == ROLE_DAMAGE)
		return;
	struct output_class *class =
		classes_add(trace, &packer->arena, trace->inputs, recorded, shape);

	class->other_shape = classes_add(trace, &packer->arena, trace->inputs, recorded,
					 shape | 1 << EXTRA_TIME);
	*vector_last(&packer->classes) = class;
}

static void add_stream(struct packer *packer, int32_t cpu, const char *folder,
		       const struct output_stream_class *class)
{
	struct output_stream *stream = arena_new(&packer->arena, struct output_stream, 1);

	stream->id = stream->recorded = packer->trace.streams.count;
	stream->class = class;
	stream->record.cpu = cpu;
	stream->record.userspace = cpu == NO_ID;
	stream->record.file =
		cpu == NO_ID ? arena_printf(&packer->arena, "%sprograms-%u", folder, stream->id)
			     : arena_printf(&packer->arena, "%scpu%d-%u", folder, cpu, stream->id);
	if (class->has_cpu)
		buffer_add(&stream->context, &cpu, sizeof(cpu));
	vector_push(&packer->trace.streams, stream);
	vector_push(&packer->outline.names, stream->record.file);
}

void packer_init(struct packer *packer, struct timeline *timeline, const id_list *lanes,
		 const struct stream_class *own)
{
	const struct source *source = timeline->sources.items[0];
	string_list *names = &packer->outline.names;

	*packer = (struct packer){ { NULL, timeline, timeline->traces.items, 1, .until = TIME_MAX },
				   .packets.flush_size = SIZE_MAX };
	vector_for_each(class, &source->classes)
		declare_class(packer, *class);
	const struct output_stream_class *of_cpus = packer->trace.stream_classes.items[0];
	const struct output_stream_class *of_programs =
		own ? classes_stream_class(&packer->trace, &packer->arena, packer->trace.inputs,
					   own, false)
		    : NULL;

	/* With one source, its packets need not name it. */
	vector_for_each(class, &packer->trace.stream_classes)
		(*class)->source = (*class)->machine = NULL;
	vector_push(names, MERGED_MANIFEST);
	vector_push(names, arena_printf(&packer->arena, MERGED_SYMBOLS, 0));
	vector_push(names, "metadata");
	vector_push(names, MERGED_JOURNAL);
	vector_for_each(cpu, lanes) {
		add_stream(packer, *cpu, "", of_cpus);
		add_stream(packer, *cpu, MERGED_SIDE_STREAMS "/", of_cpus);
	}
	for (int i = 0; own && i < OWN_LANES; i++) {
		add_stream(packer, NO_ID, "", of_programs);
		add_stream(packer, NO_ID, MERGED_SIDE_STREAMS "/", of_cpus);
	}
	packer->first_own_lane = lanes->count;
	packer->lane_count = packer->trace.streams.count / STREAMS_PER_LANE;
	output_clock_name(timeline, &packer->clock);
}

void packer_free(struct packer *packer)
{
	vector_for_each(stream, &packer->trace.streams) {
		buffer_free(&(*stream)->buffer);
		buffer_free(&(*stream)->context);
	}
	vector_free(&packer->trace.streams);
	vector_free(&packer->classes);
	classes_free(&packer->trace);
	for (size_t i = 0; i < FIRST_STREAM_FILE; i++)
		buffer_free(&packer->outline.heads[i]);
	vector_free(&packer->outline.names);
	arena_free(&packer->arena);
}

static ssize_t write_to_buffer(void *buffer, const char *data, size_t size)
{
	buffer_add(buffer, data, size);
	return (ssize_t)size;
}

static FILE *open_buffer(struct buffer *buffer)
{
	buffer->size = 0;
	return fopencookie(buffer, "w", (cookie_io_functions_t){ .write = write_to_buffer });
}

void packer_describe(struct packer *packer)
{
	struct buffer *heads = packer->outline.heads;
	FILE *manifest = open_buffer(&heads[FILE_MANIFEST]);
	FILE *metadata = open_buffer(&heads[FILE_METADATA]);

	write_manifest(manifest, &packer->trace, &packer->clock);
	write_metadata(metadata, &packer->trace, &packer->clock);
	fclose(manifest);
	fclose(metadata);
	heads[FILE_SYMBOLS].size = 0;
	symbols_store(packer->trace.inputs->source->symbols, &heads[FILE_SYMBOLS]);
}

struct error *packer_take_up(struct packer *packer, struct sink *sink)
{
	const struct source *source = packer->trace.inputs->source;
	size_t first = packer->trace.classes.count;
	AUTO_BUFFER events = { 0 };
	AUTO_BUFFER records = { 0 };

	if (packer->classes.count == source->classes.count)
		return NULL;
	while (packer->classes.count < source->classes.count)
		declare_class(packer, source->classes.items[packer->classes.count]);
	FILE *metadata = open_buffer(&events), *journal = open_buffer(&records);

	write_late_metadata(metadata, &packer->trace, first);
	write_late_records(journal, &packer->trace, first);
	fclose(metadata);
	fclose(journal);
	/* Each snapshot is described anew, so flight memory need not hold these. */
	if (!sink)
		return NULL;
	return sink->append(sink, FILE_METADATA, events.data, events.size)
		       ?: sink->append(sink, FILE_JOURNAL, records.data, records.size);
}

static struct output_stream **streams_of(const struct packer *packer, uint32_t lane)
{
	return &packer->trace.streams.items[(size_t)lane * STREAMS_PER_LANE];
}

/* The last lane has the losses, whose ends move its clock ahead. */
uint32_t packer_own_lane(const struct packer *packer, const struct event *event)
{
	uint32_t lane = event_is_gap(event) ? packer->lane_count - 1 : packer->first_own_lane;

	while (lane + 1 < packer->lane_count &&
	       (uint64_t)event->time < streams_of(packer, lane)[0]->clock)
		lane++;
	return lane;
}

void packer_add(struct packer *packer, uint32_t lane, const struct event *event)
{
	struct output_stream **streams = streams_of(packer, lane);
	struct output_stream *stream = streams[event->class->role != ROLE_EVENT];
	const struct output_class *class = packer->classes.items[event->class->index];
	uint64_t clock = max((uint64_t)event->time, stream->clock);

	if (unlikely(clock != (uint64_t)event->time))
		class = class->other_shape;
	if (unlikely(!stream->packet_is_open))
		packet_open(stream, clock);
	char *at = packet_begin_event(stream, class, clock, event->time);

	store32(at, event->tid, false);
	store32(at + 4, event->pid, false);
	buffer_commit(&stream->buffer, at + (class->shape & IDS ? 8 : 0));
	plan_run(&class->plan, event_view(event), &stream->buffer);
	stream->clock = clock;
	packer->events += stream == streams[0];
	if (unlikely(stream->buffer.size - stream->packet_start >= PACKET_SIZE))
		packet_close(&packer->packets, stream);
	if (unlikely(event_is_gap(event))) {
		struct gap gap = event_gap(event);

		packets_mark_gap(&packer->packets, streams[0], event->time, gap.end,
				 gap.events ?: 1, 0);
	}
}

struct error *packer_flush(struct packer *packer, uint32_t lane, struct sink *sink)
{
	/* Loss first: the events after a gap must never be there without it. */
	for (size_t i = STREAMS_PER_LANE; i--;) {
		struct output_stream *stream = streams_of(packer, lane)[i];

		if (stream->owes_packet)
			packet_open(stream, max(stream->clock, stream->loss_end));
		packet_close(&packer->packets, stream);
		size_t size = stream->buffer.size;

		stream->buffer.size = 0;
		packer->bytes += size;
		if (size)
			TRY(sink->append(sink, FIRST_STREAM_FILE + stream->id, stream->buffer.data,
					 size));
	}
	return NULL;
}

struct error *packer_mark_all(struct packer *packer, int64_t time, struct sink *sink)
{
	vector_for_each(stream, &packer->trace.streams)
		if (!(*stream)->packet_is_open && !(*stream)->owes_packet)
			packet_open(*stream, max((*stream)->clock, (uint64_t)time));
	for (uint32_t lane = 0; lane < packer->lane_count; lane++)
		TRY(packer_flush(packer, lane, sink));
	return NULL;
}
