#include "export/ctf/packets.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"

enum {
	BUFFER_BUDGET = 6 << 20,
	LARGEST_FLUSH = 128 << 10,
	SMALLEST_FLUSH = 1 << 10,
	/* Room for the event that takes a stream past its flush size. */
	OVERSHOOT = 256,
};

void packets_set_stream_count(struct packet_writer *writer, size_t count)
{
	size_t share = BUFFER_BUDGET / max(count, (size_t)1);

	writer->flush_size = max(min(share, (size_t)LARGEST_FLUSH), (size_t)SMALLEST_FLUSH);
}

static void write_out(struct job *job)
{
	struct write_job *write = container_of(job, struct write_job, job);
	int descriptor = open(write->path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);

	if (descriptor < 0) {
		write->error_number = errno;
		return;
	}
	if (lseek(descriptor, (off_t)write->offset, SEEK_SET) < 0 ||
	    !write_all(descriptor, write->data.data, write->data.size))
		write->error_number = errno;
	if (close(descriptor) && !write->error_number)
		write->error_number = errno;
}

static void wait_for_write(struct packet_writer *writer, struct write_job *job)
{
	pool_wait(writer->pool, &job->job);
	if (job->error_number && !writer->error) {
		errno = job->error_number;
		writer->error = error_errno("cannot write %s", job->path);
	}
	job->error_number = 0;
	job->data.size = 0;
}

void packets_wait(struct packet_writer *writer)
{
	for (size_t i = 0; i < ARRAY_SIZE(writer->jobs); i++) {
		wait_for_write(writer, &writer->jobs[i]);
		buffer_free(&writer->jobs[i].data);
	}
}

/* The stream trades its full buffer for the empty one of a finished job. */
static void flush(struct packet_writer *writer, struct output_stream *stream)
{
	struct write_job *job = &writer->jobs[writer->next_job++ % ARRAY_SIZE(writer->jobs)];

	wait_for_write(writer, job);
	if (job->data.capacity > 2 * (writer->flush_size + OVERSHOOT))
		buffer_free(&job->data);
	struct buffer empty = job->data;

	job->job.run = write_out;
	job->path = stream->path;
	job->offset = stream->record.size;
	job->data = stream->buffer;
	stream->record.size += stream->buffer.size;
	stream->buffer = empty;
	pool_submit(writer->pool, &job->job);
}

void packet_open(struct output_stream *stream, uint64_t clock)
{
	struct packet_framing framing = { .magic = PACKET_MAGIC,
					  .stream_class = stream->class->id,
					  .stream = stream->id,
					  .begin = clock,
					  .number = stream->next_packet++,
					  .discarded = stream->discarded };

	stream->clock = clock;
	stream->packet_is_open = true;
	stream->packet_start = stream->buffer.size;
	stream->has_unreported_loss = false;
	buffer_add(&stream->buffer, &framing, sizeof(framing));
	buffer_add(&stream->buffer, stream->context.data, stream->context.size);
}

static void finish_framing(struct output_stream *stream)
{
	char *packet = stream->buffer.data + stream->packet_start;
	uint64_t bits = 8 * (uint64_t)(stream->buffer.size - stream->packet_start);

	store64(packet + offsetof(struct packet_framing, end), stream->clock, false);
	store64(packet + offsetof(struct packet_framing, content_bits), bits, false);
	store64(packet + offsetof(struct packet_framing, packet_bits), bits, false);
	stream->packet_is_open = false;
}

void packet_close(struct packet_writer *writer, struct output_stream *stream)
{
	if (!stream->packet_is_open)
		return;
	finish_framing(stream);
	if (stream->buffer.size >= writer->flush_size)
		flush(writer, stream);
}

void packets_mark_gap(struct packet_writer *writer, struct output_stream *stream, uint64_t begin,
		      uint64_t end, uint64_t events, uint64_t packets)
{
	/* The counters mean something only as the difference between two packets. */
	if (!stream->next_packet || stream->has_unreported_loss)
		packet_open(stream, max(stream->clock, begin));
	packet_close(writer, stream);
	stream->discarded += events;
	stream->next_packet += packets;
	stream->has_unreported_loss = true;
	stream->loss_end = end;
}

void packets_end_gap(struct packet_writer *writer, struct output_stream *stream, uint64_t latest)
{
	if (!stream->has_unreported_loss)
		return;
	packet_open(stream, max(stream->clock, min(stream->loss_end, latest)));
	packet_close(writer, stream);
}

void packets_end_stream(struct packet_writer *writer, struct output_stream *stream)
{
	if (stream->has_unreported_loss)
		packet_open(stream, max(stream->clock, stream->loss_end));
	if (stream->packet_is_open)
		finish_framing(stream);
	if (stream->buffer.size)
		flush(writer, stream);
}
