/* The traces of the sessions that are followed, and their metadata. */
#include <inttypes.h>

#include "formats/ctf/metadata/types.h"
#include "formats/relay/save.h"
#include "formats/relay/state.h"

/* How long a trace with no streams waits for the relay to close its metadata. */
#define LINGER (10 * NS_PER_SECOND)
/* The last quarter is room for the streams that its traces may still get. */
#define STREAMS_PER_FOLDER (CTF_MAX_STREAMS * 3 / 4)

/* An old relay starts the folder with the machine and the session, which the URL has already. */
static const char *short_folder(const char *folder)
{
	const char *domain = strstr(folder, "/ust/") ?: strstr(folder, "/kernel");

	return domain && strncmp(folder, "ust/", 4) != 0 ? domain + 1 : folder;
}

static void note_process_buffers(struct relay *relay, struct relay_trace *trace)
{
	trace->session->has_process_buffers = true;
	trace->may_be_dropped = relay->peer.minor < FIRST_RETAINING_MINOR;
	if (!trace->may_be_dropped || relay->has_warned)
		return;
	relay->has_warned = true;
	feed_note(
		&relay->feed, NOTE_WARNING,
		"%s: with per-process buffers, lttng-relayd 2.%u may drop a program's last events as it exits; per-user buffers avoid that, and so does 2.%d",
		trace->session->source->url, relay->peer.minor, FIRST_RETAINING_MINOR);
}

/* Starts a new folder when one is nearly full, since a folder's streams are limited. */
static const char *choose_save_folder(struct relay *relay, struct relay_source *source)
{
	if (!source->save_path || source->streams_saved >= STREAMS_PER_FOLDER) {
		source->save_path = feed_add_part(&relay->feed, source->url);
		source->streams_saved = 0;
	}
	return source->save_path;
}

static struct relay_trace *create_trace(struct relay *relay, struct relay_session *session,
					const struct relay_offered *offered)
{
	struct relay_trace *trace = xcalloc(1, sizeof(*trace));
	struct relay_source *source = session->source;
	const char *folder = short_folder(offered->folder);
	int length = (int)strlen(folder);

	while (length && folder[length - 1] == '/')
		length--;
	trace->id = offered->trace_id;
	trace->session = session;
	trace->path = xasprintf("%s/%.*s", source->url, length, folder);
	trace->is_userspace = !strncmp(folder, "ust/", strlen("ust/"));
	trace->emptied_at = relay_now();
	trace->begin = trace->unread_from = TIME_MAX;
	trace->unread_until = TIME_MIN;
	AUTO_FREE char *metadata_path = xasprintf("%s/metadata", trace->path);

	trace->ctf = ctf_growing_create(source->catalog, metadata_path);
	if (relay->feed.save_path) {
		struct buffer path = { 0 };

		trace->save_folder = choose_save_folder(relay, source);
		/* The number tells apart what was read of one trace before and after an outage. */
		buffer_printf(&path, "%s/%" PRIu64 "-", trace->save_folder, ++relay->trace_count);
		add_safe_name(&path, trace->path + strlen(source->url) + 1);
		trace->save_path = buffer_text(&path);
	}
	session->has_traces = true;
	if (!strncmp(folder, "ust/pid/", strlen("ust/pid/")))
		note_process_buffers(relay, trace);
	missed_note_offer(&relay->missed, trace->id);
	return trace;
}

struct error *traces_add(struct relay *relay, struct relay_session *session,
			 const struct relay_offered *offered, struct relay_trace **found)
{
	struct relay_trace *trace = map_get(&relay->traces, offered->trace_id);

	if (max(relay->traces.count, relay->streams.count) >= RELAY_MAX_STREAMS)
		return relay_protocol_error(&session->connection, 0,
					    "there are more streams at once than the limit of %d",
					    RELAY_MAX_STREAMS);
	if (trace && trace->session != session)
		return relay_protocol_error(&session->connection, 0,
					    "the relay puts trace %" PRIu64 " in two sessions",
					    trace->id);
	if (!trace) {
		trace = create_trace(relay, session, offered);
		map_put(&relay->traces, trace->id, trace);
	}
	if (offered->is_metadata) {
		trace->metadata_id = offered->id;
		trace->has_metadata_stream = trace->has_new_metadata = true;
	}
	session->source->streams_saved++;
	*found = trace;
	return NULL;
}

struct error *traces_fetch_metadata(struct relay_trace *trace)
{
	struct relay_connection *connection = &trace->session->connection;
	enum relay_result result = RELAY_GIVEN;

	trace->has_new_metadata = false;
	trace->asked_at = relay_now();
	while (trace->has_metadata_stream && result == RELAY_GIVEN) {
		AUTO_BUFFER piece = { 0 };

		TRY(relay_get_metadata(connection, trace->metadata_id, &piece, &result));
		trace->has_metadata_stream = result != RELAY_REFUSED;
		if (result != RELAY_GIVEN)
			break;
		struct error *error = ctf_growing_add_metadata(trace->ctf, piece.data, piece.size);

		connection->peer->has_protocol_error = error;
		TRY(error);
		if (trace->save_path)
			buffer_add(&trace->unsaved, piece.data, piece.size);
		trace->grown_at = relay_now();
		trace->is_stale = true;
		trace->skipped_faults = false;
	}
	return NULL;
}

bool trace_compile(struct relay_trace *trace, bool may_be_cut)
{
	bool is_retried = trace->fault && !may_be_cut && !trace->skipped_faults;

	if (trace->is_stale || is_retried) {
		error_free(trace->fault);
		trace->fault = ctf_growing_update(trace->ctf, may_be_cut);
		trace->is_stale = false;
		trace->skipped_faults = !may_be_cut && trace->fault;
	}
	/* Metadata that compiled earlier is still usable. */
	return ctf_growing_metadata(trace->ctf) && (!trace->fault || trace->skipped_faults);
}

struct error *trace_save_packet(struct relay *relay, const struct relay_stream *stream,
				const struct buffer *packet)
{
	struct relay_trace *trace = stream->trace;
	struct error *error = NULL;

	if (!trace->save_path)
		return NULL;
	if (trace->unsaved.size && !trace->fault) {
		error = save_append(trace->save_path, "metadata", trace->unsaved.data,
				    trace->unsaved.size);
		buffer_free(&trace->unsaved);
	}
	if (!error)
		error = save_append(trace->save_path, stream->save_name, packet->data,
				    packet->size);
	relay->is_fatal = error;
	return error;
}

static void destroy_trace(struct relay *relay, struct relay_trace *trace)
{
	saved_gaps_end_trace(relay, trace);
	map_remove(&relay->traces, trace->id);
	ctf_growing_destroy(trace->ctf);
	error_free(trace->fault);
	buffer_free(&trace->unsaved);
	free(trace->save_path);
	free(trace->path);
	free(trace);
}

/* The relay keeps a trace open until it has been asked for metadata that has ended. */
struct error *traces_remove_ended(struct relay *relay)
{
	AUTO_VECTOR(struct relay_trace *) empty = { 0 };
	int64_t now = relay_now();

	map_for_each(entry, &relay->traces)
		if (!((struct relay_trace *)entry->value)->stream_count)
			vector_push(&empty, entry->value);
	vector_for_each(it, &empty) {
		struct relay_trace *trace = *it;

		if (now - trace->asked_at >= POLL_INTERVAL)
			TRY(traces_fetch_metadata(trace));
		if (!trace->has_metadata_stream ||
		    (trace->had_streams && now - trace->emptied_at > LINGER))
			destroy_trace(relay, trace);
	}
	return NULL;
}

void traces_drop(struct relay *relay, const struct relay_session *session)
{
	AUTO_VECTOR(struct relay_trace *) dropped = { 0 };

	map_for_each(entry, &relay->traces)
		if (!session || ((struct relay_trace *)entry->value)->session == session)
			vector_push(&dropped, entry->value);
	vector_for_each(trace, &dropped)
		destroy_trace(relay, *trace);
}
