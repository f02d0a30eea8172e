/* What the feed knows of a relay. Names that end in _at are times of relay_now(). */
#pragma once

#include "base/units.h"
#include "formats/ctf/growing.h"
#include "formats/relay/missed.h"
#include "formats/relay/protocol.h"

/* How often an idle relay is asked for news. */
#define POLL_INTERVAL (40 * NS_PER_MS)

/*
 * When a program with buffers of its own exits, an older relay forgets at once whatever no viewer
 * has asked for. So such traces are asked for often, and their packets are not left on the relay.
 */
#define FIRST_RETAINING_MINOR 14

/* See saved_gaps.c. */
struct saved_gaps {
	bool has_packets; /* Until the source has one, there is no trace for a gap to be in. */
	struct buffer environment, clock; /* Settings in TSDL that name its machine. */
	uint64_t count;
};

/* The sessions of one name on one machine. It outlasts them, as its source does. */
struct relay_source {
	char *url;
	const char *save_path; /* Of its newest part, or NULL. */
	size_t streams_saved;
	struct source *source;
	struct ctf_catalog *catalog;
	bool is_added, is_held; /* To the feed; by another viewer. */
	/* The latest time of its own that the relay has told of, or TIME_MIN. */
	int64_t latest, latest_at;
	/* For its kernel and its programs: how far an outage that goes on is marked, or TIME_MIN.
	 */
	int64_t outage_marked[2];
	int64_t first_event, last_event; /* Or TIME_MAX and TIME_MIN. */
	struct saved_gaps gaps;
	bool may_lack_last_packets; /* A perishable trace has ended, perhaps without its last
				       packet. */
};

/* See struct relay_listed. */
struct relay_session {
	uint64_t id;
	struct relay_source *source;
	int64_t period;
	/* Its own: a relay looks for all the files of one connection in one session's folder. */
	struct relay_connection connection;
	size_t asked; /* Indexes that are awaited. */
	bool is_attached, from_start, is_listed;
	bool has_traces, has_own_buffers; /* For each program. */
	size_t stream_count;
	/* Streams that have not been offered have no event before this time of the source's. */
	int64_t new_streams_begin;
};

struct relay_trace {
	uint64_t id, metadata_id;
	struct relay_session *session;
	char *path, *save_path;
	const char *save_folder; /* The folder that @save_path is in, or NULL. */
	bool is_userspace;
	struct ctf_growing_trace *ctf;
	bool has_metadata_stream, has_new_metadata, had_streams;
	bool may_be_dropped, is_missed; /* See FIRST_RETAINING_MINOR. */
	bool is_stale;			/* It has metadata that is not compiled. */
	struct error *fault;		/* Why that could not be, if it was tried. */
	bool skipped_faults;		/* That try left out what was faulty. */
	struct buffer unsaved;
	size_t stream_count;
	int64_t asked_at, emptied_at, grown_at; /* The last is when metadata last came. */
	int64_t begin;				/* Of its earliest packet, or TIME_MAX. */
	/* Some stream was not read before the first time, or was not read after the second. */
	int64_t unread_until, unread_from;
};

struct relay_packets {
	struct buffer bytes;
	int64_t end;
};

struct relay_stream {
	uint64_t id;
	struct relay_trace *trace;
	char *path, *save_name;
	struct feed_stream *out;
	struct ctf_growing_stream *ctf; /* NULL before its first packet. */
	bool had_packet;
	bool from_start;
	int64_t unread_until; /* It may have had packets before this time; or TIME_MIN. */
	int64_t position;     /* The watermark that was passed on. */
	struct relay_packets decoding, waiting;
	/* What comes next, after asking for new streams, which may hold earlier events. */
	struct relay_index index;
	int64_t asked_at; /* 0 if more may be there already. */
	int64_t moved_at;
	int64_t stuck_at; /* Since when its next packet could not be had or read; or 0. */
};

struct queued_stream {
	int64_t position; /* By which they are sorted. */
	struct relay_stream *stream;
};

struct relay {
	struct feed feed;
	struct relay_peer peer;
	struct relay_connection connection; /* For the list of sessions. */
	bool from_start;
	bool may_have_more; /* Of perishable packets. */
	bool has_listed, is_waiting, is_over;
	bool is_fatal; /* The last error is not one that another connection could mend. */
	unsigned protocol_errors; /* Since the last packet. */
	uint64_t trace_count;	  /* Ever. */

	relay_listing listing;
	int64_t listed_at, refreshed_at;
	struct string_map sources_by_url;
	VECTOR(struct relay_source *) sources;
	VECTOR(struct relay_session *) sessions;
	struct map traces; /* By id. */
	VECTOR(struct queued_stream) streams;
	struct missed_traces missed;
	uint64_t missed_count;
	bool has_warned;
	size_t waiting_size; /* Of all streams' packets. */
};

static inline bool stream_has_packets(const struct relay_stream *stream)
{
	return stream->decoding.bytes.size || stream->waiting.bytes.size;
}

static inline struct relay_connection *stream_connection(const struct relay_stream *stream)
{
	return &stream->trace->session->connection;
}

/* How long it may go without news and still be healthy. */
static inline int64_t stream_timeout(const struct relay_stream *stream)
{
	return 2 * stream->trace->session->period + NS_PER_SECOND;
}

/* A time that the source's clock had reached by @at, or TIME_MIN. */
static inline int64_t source_time_at(const struct relay_source *source, int64_t at)
{
	int64_t elapsed = max(at - source->latest_at, 0);

	if (source->latest == TIME_MIN)
		return TIME_MIN;
	/* Its clock may be the slower, and its traces disagree a little about the date. */
	return add_saturating(source->latest, elapsed - elapsed / 512 - NS_PER_MS);
}

/* sessions.c */

/* Takes up the sessions and the streams that have appeared. */
MUST_CHECK struct error *sessions_refresh(struct relay *relay);
/* When that is next due. */
int64_t sessions_due_at(const struct relay *relay);
/* Lets go of those that have ended and are read to their ends. */
void sessions_remove_ended(struct relay *relay);
/* When the connection is lost, once the streams and the traces have gone. */
void sessions_suspend(struct relay *relay);
void sessions_count_missed(struct relay *relay);
void sessions_free(struct relay *relay);

/* traces.c */

/* Finds the trace of a stream, or adds it. */
MUST_CHECK struct error *traces_add(struct relay *relay, struct relay_session *session,
				    const struct relay_offered *offered,
				    struct relay_trace **trace);
MUST_CHECK struct error *traces_fetch_metadata(struct relay_trace *trace);
/* Returns whether packets can be decoded. If not, trace->fault says why. */
bool trace_compile(struct relay_trace *trace, bool may_be_cut);
/* With the metadata that it needs. */
MUST_CHECK struct error *trace_save_packet(struct relay *relay, const struct relay_stream *stream,
					   const struct buffer *packet);
/* Frees those whose streams have all ended. */
MUST_CHECK struct error *traces_remove_ended(struct relay *relay);
/* Those of @session, or all if it is NULL. */
void traces_drop(struct relay *relay, const struct relay_session *session);

/* packets.c */

void stream_advance(struct relay_stream *stream, int64_t time);
/* Takes note of the time in its index, which is TIME_MIN if the metadata does not tell yet. */
int64_t stream_note_time(struct relay_stream *stream);
void stream_mark_damage(struct relay *relay, struct relay_stream *stream, const char *cause);
/* From its position until now, which it returns. */
int64_t stream_mark_outage(struct relay *relay, struct relay_stream *stream);
/* For a new stream: marks the rest of the outage, if any, that its source has come back from. */
void stream_end_outage(struct relay *relay, const struct relay_stream *stream);
/*
 * Those that the indexes of @streams, all of one session, point to. One that cannot be had yet
 * leaves its index.
 */
MUST_CHECK struct error *packets_fetch(struct relay *relay, struct relay_stream **streams,
				       size_t count);
/* Passes on one batch of the packets in hand. */
void packets_decode(struct relay *relay, struct relay_stream *stream);

/* saved_gaps.c */

/* Before the packet of its index is taken. */
void saved_gaps_note_packet(struct relay_stream *stream);
/* Keeps a gap in @save_folder, unless that is NULL. */
void saved_gaps_add(struct relay *relay, struct relay_source *source, const char *save_folder,
		    bool is_userspace, int64_t begin, int64_t end);
/* Keeps a gap for events of programs that may be missing, of which not even the time is known. */
void saved_gaps_add_missed(struct relay *relay, struct relay_source *source);
/* Keeps the stretches at its start and its end in which only some of its streams were read. */
void saved_gaps_end_trace(struct relay *relay, const struct relay_trace *trace);

/* streams.c */

void streams_add(struct relay *relay, struct relay_trace *trace,
		 const struct relay_offered *offered, bool from_start);
typedef VECTOR(struct relay_stream *) stream_list;
/* Fetches the next index of each stream that is due for a poll, and lists those in @due. */
MUST_CHECK struct error *streams_fetch_indexes(struct relay *relay, stream_list *due);
/* Acts on the indexes: advances the streams, ends them, or fetches their packets early. */
MUST_CHECK struct error *streams_apply_indexes(struct relay *relay, const stream_list *due);

enum relay_step {
	RELAY_STEPPED,
	RELAY_NEEDS_POLL,
	RELAY_HELD_BACK, /* There are packets, but the merge has no use for them yet. */
	RELAY_IDLE,
};

/* Passes on one batch, of the stream that is furthest behind. */
MUST_CHECK struct error *streams_step(struct relay *relay, enum relay_step *step);
/* Makes all due. */
void streams_make_due(struct relay *relay);
/* Ends those that were asked, and had nothing. */
void streams_end_idle(struct relay *relay);
/* Passes on the packets in hand, and ends all. @is_loss: the relay had more to come. */
void streams_end(struct relay *relay, bool is_loss);
