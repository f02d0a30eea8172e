#include "record/output/packer.h"

#include "export/ctf/classes.h"
#include "symbols/symbols.h"

enum {
	STREAMS_PER_PAIR = 2,
	PROGRAM_PAIRS = 3,
	PACKET_SIZE = 64 << 10,
};

#define IDS (1 << EXTRA_TID | 1 << EXTRA_PID)

/*
 * An interrupt's event may enter a ring before an earlier event. That one cannot use the stream's
 * clock, so each class has a second shape, with its time as a field.
 */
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
	vector_push(&packer->files.names, stream->record.file);
}

void packer_init(struct packer *packer, struct timeline *timeline, const id_list *cpus,
		 const struct stream_class *programs)
{
	const struct source *source = timeline->sources.items[0];
	string_list *names = &packer->files.names;

	*packer = (struct packer){ { NULL, timeline, timeline->traces.items, 1, .until = TIME_MAX },
				   .packets.flush_size = SIZE_MAX };
	vector_for_each(class, &source->classes)
		declare_class(packer, *class);
	const struct output_stream_class *of_cpus = packer->trace.stream_classes.items[0];
	const struct output_stream_class *of_programs =
		programs ? classes_stream_class(&packer->trace, &packer->arena,
						packer->trace.inputs, programs, false)
			 : NULL;

	/* With one source, its packets need not name it. */
	vector_for_each(class, &packer->trace.stream_classes)
		(*class)->source = (*class)->machine = NULL;
	vector_push(names, MERGED_MANIFEST);
	vector_push(names, arena_printf(&packer->arena, MERGED_SYMBOLS, 0));
	vector_push(names, "metadata");
	vector_push(names, MERGED_JOURNAL);
	vector_for_each(cpu, cpus) {
		add_stream(packer, *cpu, "", of_cpus);
		add_stream(packer, *cpu, MERGED_SIDE_STREAMS "/", of_cpus);
	}
	for (int i = 0; programs && i < PROGRAM_PAIRS; i++) {
		add_stream(packer, NO_ID, "", of_programs);
		add_stream(packer, NO_ID, MERGED_SIDE_STREAMS "/", of_cpus);
	}
	packer->first_program_pair = cpus->count;
	packer->pair_count = packer->trace.streams.count / STREAMS_PER_PAIR;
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
		buffer_free(&packer->files.preambles[i]);
	vector_free(&packer->files.names);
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
	struct buffer *preambles = packer->files.preambles;
	FILE *manifest = open_buffer(&preambles[FILE_MANIFEST]);
	FILE *metadata = open_buffer(&preambles[FILE_METADATA]);

	write_manifest(manifest, &packer->trace, &packer->clock);
	write_metadata(metadata, &packer->trace, &packer->clock);
	fclose(manifest);
	fclose(metadata);
	preambles[FILE_SYMBOLS].size = 0;
	symbols_store(packer->trace.inputs->source->symbols, &preambles[FILE_SYMBOLS]);
}

struct error *packer_update_classes(struct packer *packer, struct sink *sink)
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
	/* Each snapshot gets new metadata, so the flight buffer need not hold these. */
	if (!sink)
		return NULL;
	return sink->append(sink, FILE_METADATA, events.data, events.size)
		       ?: sink->append(sink, FILE_JOURNAL, records.data, records.size);
}

static struct output_stream **streams_of(const struct packer *packer, uint32_t pair)
{
	return &packer->trace.streams.items[(size_t)pair * STREAMS_PER_PAIR];
}

/* Losses go to the last pair, since a loss moves its stream's clock ahead to the loss's end. */
uint32_t packer_program_pair(const struct packer *packer, const struct event *event)
{
	uint32_t pair = event_is_gap(event) ? packer->pair_count - 1 : packer->first_program_pair;

	while (pair + 1 < packer->pair_count &&
	       (uint64_t)event->time < streams_of(packer, pair)[0]->clock)
		pair++;
	return pair;
}

void packer_add(struct packer *packer, uint32_t pair, const struct event *event)
{
	struct output_stream **streams = streams_of(packer, pair);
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

struct error *packer_flush(struct packer *packer, uint32_t pair, struct sink *sink)
{
	/*
	 * Write the side stream first, so that events after a gap are never on disk without the
	 * gap.
	 */
	for (size_t i = STREAMS_PER_PAIR; i--;) {
		struct output_stream *stream = streams_of(packer, pair)[i];

		if (stream->has_unreported_loss)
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

struct error *packer_add_empty_packets(struct packer *packer, int64_t time, struct sink *sink)
{
	vector_for_each(stream, &packer->trace.streams)
		if (!(*stream)->packet_is_open && !(*stream)->has_unreported_loss)
			packet_open(*stream, max((*stream)->clock, (uint64_t)time));
	for (uint32_t pair = 0; pair < packer->pair_count; pair++)
		TRY(packer_flush(packer, pair, sink));
	return NULL;
}
