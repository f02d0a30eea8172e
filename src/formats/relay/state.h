/* What the feed knows of a relay. Names that end in _at are times of relay_now(). */
#pragma once

#include "base/units.h"
#include "formats/ctf/growing.h"
#include "formats/relay/missed.h"
#include "formats/relay/protocol.h"

/* How often an idle relay is asked for news. */
#define POLL_INTERVAL (40 * NS_PER_MS)

/*
 * When a program with per-process buffers exits, a relay older than this drops any packets that no
 * viewer has fetched. So such traces are polled often, and their packets are fetched early.
 */
#define FIRST_RETAINING_MINOR 14

/* See saved_gaps.c. */
struct saved_gaps {
	bool has_packets;		  /* No gap is saved before the source's first packet. */
	struct buffer environment, clock; /* Settings in TSDL that name its machine. */
	uint64_t count;
};

/* The sessions with one name on one machine. It stays after they end, as its source does. */
struct relay_source {
	char *url;
	const char *save_path; /* The newest folder that --save writes to, or NULL. */
	size_t streams_saved;
	struct source *source;
	struct ctf_catalog *catalog;
	bool is_added, is_held; /* It is in the feed; another viewer is attached. */
	/* The latest source time that the relay has reported, or TIME_MIN, and when it did. */
	int64_t latest, latest_at;
	/* For the kernel and userspace: the end of an outage's loss so far, or TIME_MIN. */
	int64_t outage_marked[2];
	int64_t first_event, last_event; /* Or TIME_MAX and TIME_MIN. */
	struct saved_gaps gaps;
	bool may_lack_last_packets; /* A trace with may_be_dropped has ended. */
};

/* See struct relay_listed. */
struct relay_session {
	uint64_t id;
	struct relay_source *source;
	int64_t period;
	/* Each session has a connection, since a relay ties a connection to one folder. */
	struct relay_connection connection;
	size_t asked; /* How many indexes are awaited. */
	bool is_attached, from_start, is_listed;
	bool has_traces, has_process_buffers;
	size_t stream_count;
	/* Streams that are not yet offered have no event before this source time. */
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
	struct error *fault;		/* Why compiling failed, or NULL. */
	bool skipped_faults;		/* The last compile left out faulty declarations. */
	struct buffer unsaved;
	size_t stream_count;
	int64_t asked_at, emptied_at, grown_at; /* @grown_at is when metadata last came. */
	int64_t begin;				/* Of its earliest packet, or TIME_MAX. */
	/* Some stream was not read before @unread_until, or after @unread_from. */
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
	int64_t unread_until; /* Packets before this time may be missed; or TIME_MIN. */
	int64_t position;     /* The watermark that was passed on. */
	struct relay_packets decoding, waiting;
	/* The next index. It is applied only after asking for new streams. */
	struct relay_index index;
	int64_t asked_at; /* 0 if more may be there already. */
	int64_t moved_at;
	int64_t stuck_at; /* Since when fetching or decoding its next packet has failed; or 0. */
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
	bool may_have_more; /* There may be more packets to prefetch. */
	bool has_listed, is_waiting, is_over;
	bool is_fatal;		  /* Connecting again would not fix the last error. */
	unsigned protocol_errors; /* Since the last packet. */
	uint64_t trace_count;	  /* Including those that have ended. */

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

/* Returns how long a healthy stream may go without news. */
static inline int64_t stream_timeout(const struct relay_stream *stream)
{
	return 2 * stream->trace->session->period + NS_PER_SECOND;
}

/* Returns a time that the source's clock had surely reached by @at, or TIME_MIN. */
static inline int64_t source_time_at(const struct relay_source *source, int64_t at)
{
	int64_t elapsed = max(at - source->latest_at, 0);

	if (source->latest == TIME_MIN)
		return TIME_MIN;
	/* Leave a margin for a slower clock, and for traces that disagree about the date. */
	return add_saturating(source->latest, elapsed - elapsed / 512 - NS_PER_MS);
}

/* sessions.c */

/* Attaches to new sessions, and adds new streams. */
MUST_CHECK struct error *sessions_refresh(struct relay *relay);
/* Returns when the next refresh is due. */
int64_t sessions_due_at(const struct relay *relay);
/* Frees the sessions that have ended and have been read to the end. */
void sessions_remove_ended(struct relay *relay);
/* Detaches all sessions after a lost connection. End the streams and drop the traces first. */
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
/* Saves a packet for --save, after any metadata that it needs. */
MUST_CHECK struct error *trace_save_packet(struct relay *relay, const struct relay_stream *stream,
					   const struct buffer *packet);
/* Frees the traces whose streams have all ended. */
MUST_CHECK struct error *traces_remove_ended(struct relay *relay);
/* Frees the traces of @session, or all traces if it is NULL. */
void traces_drop(struct relay *relay, const struct relay_session *session);

/* packets.c */

void stream_advance(struct relay_stream *stream, int64_t time);
/* Notes and returns the end time in the stream's index. TIME_MIN if the clock is unknown. */
int64_t stream_note_time(struct relay_stream *stream);
void stream_mark_damage(struct relay *relay, struct relay_stream *stream, const char *cause);
/* Reports a loss from the stream's position until now, and returns its end. */
int64_t stream_mark_outage(struct relay *relay, struct relay_stream *stream);
/* Reports the rest of any outage that the source of a new stream has come back from. */
void stream_end_outage(struct relay *relay, const struct relay_stream *stream);
/*
 * Fetches the packets that the indexes of @streams point to. The streams are all of one session. A
 * stream keeps its index if its packet is not available yet.
 */
MUST_CHECK struct error *packets_fetch(struct relay *relay, struct relay_stream **streams,
				       size_t count);
/* Decodes one batch from the stream's fetched packets, and gives it to the feed. */
void packets_decode(struct relay *relay, struct relay_stream *stream);

/* saved_gaps.c */

/* Call before taking the packet of the stream's index. */
void saved_gaps_note_packet(struct relay_stream *stream);
/* Saves a gap in @save_folder, unless that is NULL. */
void saved_gaps_add(struct relay *relay, struct relay_source *source, const char *save_folder,
		    bool is_userspace, int64_t begin, int64_t end);
/* Saves a gap for userspace events that may be missing, at an unknown time. */
void saved_gaps_add_missed(struct relay *relay, struct relay_source *source);
/* Saves gaps for the trace's start and end, where only some of its streams were read. */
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

/* Delivers one batch from the stream that is furthest behind. */
MUST_CHECK struct error *streams_step(struct relay *relay, enum relay_step *step);
void streams_make_due(struct relay *relay);
/* Ends the streams that were polled and had nothing. */
void streams_end_idle(struct relay *relay);
/* Delivers the fetched packets, and ends all streams. @is_loss means the relay had more. */
void streams_end(struct relay *relay, bool is_loss);
