/* Streams: the files of each one, and the points to which a cursor can seek. */
#pragma once

#include "formats/ctf/packet.h"
#include "formats/format.h"

struct ctf_seek_point {
	uint64_t begin; /* The packet's start, as a clock value. */
	uint64_t offset;
	uint32_t file;
	struct ctf_packet_summary previous;
};

struct ctf_stream {
	const struct ctf_trace *trace;
	const struct ctf_stream_class *class;
	VECTOR(struct file *) files;	      /* In time order. */
	const char *name;		      /* The first of them, within its trace's folder. */
	VECTOR(struct ctf_seek_point) points; /* Some packets after the first, in time order. */
	int64_t first_time; /* When the first packet begins; or the trace, if that is damaged. */
};

struct ctf_source {
	struct source source;
	VECTOR(struct ctf_trace *) traces;
	VECTOR(struct ctf_stream) streams;
};

/* Adds the streams in the trace's folders, and in @subfolder of each if that is not NULL. */
MUST_CHECK struct error *ctf_add_streams(struct ctf_source *source, const struct ctf_trace *trace,
					 const char *subfolder, struct file_pool *files);
void ctf_stream_free(struct ctf_stream *stream);

/* index.c: finds seek points that are at least @spacing bytes apart. */
void ctf_index_stream(struct ctf_stream *stream, uint64_t spacing, struct file_pool *files);
/* The latest time that a packet of @source claims to reach, or TIME_MIN. It reads the last ones. */
int64_t ctf_last_time(const struct ctf_source *source);

/* cursor.c */
struct cursor *ctf_open_cursor(const struct source *source, const struct cursor_request *request);
/* For a stream of one file that grows by whole packets. It may be read again after its end. */
struct cursor *ctf_open_growing_cursor(const struct source *source, const struct ctf_stream *stream,
				       bool is_from_start);
bool ctf_read_growing_cursor(struct cursor *cursor, const bool *wanted, struct batch *batch);
/* Switches to the stream's newer trace. Call between packets, before freeing the older. */
void ctf_cursor_change_trace(struct cursor *cursor);
