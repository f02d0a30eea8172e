/* The feed: follows a relay, and connects again when it goes away. */
#include <inttypes.h>
#include <poll.h>

#include "formats/live.h"
#include "formats/relay/state.h"

#define FIRST_BACKOFF (100 * NS_PER_MS)
#define LONGEST_BACKOFF (2 * NS_PER_SECOND)
#define HELD_BACK_INTERVAL (4 * NS_PER_MS)
#define MAX_PROTOCOL_ERRORS 3

/* New streams may have events older than an index, so they are added before it is applied. */
static struct error *poll_streams(struct relay *relay)
{
	AUTO_FREE stream_list due = { 0 };

	TRY(streams_fetch_indexes(relay, &due));
	TRY(sessions_refresh(relay));
	return streams_apply_indexes(relay, &due);
}

static struct error *poll_relay(struct relay *relay)
{
	TRY(poll_streams(relay));
	TRY(traces_remove_ended(relay));
	sessions_remove_ended(relay);
	return NULL;
}

/* Delivers what the relay has now. An idle stream is ended, so that it delays no other. */
static struct error *drain(struct relay *relay)
{
	enum relay_step step;

	streams_make_due(relay);
	while (relay->streams.count && relay_now() < relay->peer.stop_by) {
		TRY(streams_step(relay, &step));
		if (step == RELAY_STEPPED)
			continue;
		if (step != RELAY_NEEDS_POLL)
			poll(NULL, 0, HELD_BACK_INTERVAL / NS_PER_MS);
		TRY(poll_streams(relay));
		streams_end_idle(relay);
	}
	return NULL;
}

static struct error *follow(struct relay *relay)
{
	int64_t due_at = sessions_due_at(relay);
	enum relay_step step;

	while (!relay->is_over) {
		TRY(streams_step(relay, &step));
		int64_t left = step == RELAY_NEEDS_POLL ? 0 : due_at - relay_now();
		int64_t rest = step == RELAY_HELD_BACK ? min(left, HELD_BACK_INTERVAL) : left;

		if (step == RELAY_STEPPED && left > 0)
			continue;
		if (!relay_pause(&relay->peer, rest))
			return drain(relay);
		if (rest < left)
			continue;
		TRY(poll_relay(relay));
		due_at = sessions_due_at(relay);
	}
	return NULL;
}

static struct error *start(struct relay *relay)
{
	TRY(relay_open(&relay->connection));
	return poll_relay(relay);
}

static void disconnect_all(struct relay *relay, bool is_loss)
{
	relay_disconnect(&relay->connection);
	streams_end(relay, is_loss);
	traces_drop(relay, NULL);
	/* Call twice, since each call leaves the newest range of trace ids to the next. */
	sessions_count_missed(relay);
	sessions_count_missed(relay);
	sessions_suspend(relay);
}

/* Retries after @error. Returns a fatal error, or NULL once connected or asked to stop. */
static struct error *reconnect(struct relay *relay, struct error *error)
{
	struct relay_peer *peer = &relay->peer;

	for (int64_t backoff = FIRST_BACKOFF; error; backoff = min(2 * backoff, LONGEST_BACKOFF)) {
		relay->protocol_errors += peer->has_protocol_error;
		if (relay->is_fatal || relay->protocol_errors >= MAX_PROTOCOL_ERRORS)
			return error;
		if (!peer->stop_by && (peer->has_protocol_error || backoff == FIRST_BACKOFF))
			feed_note(&relay->feed,
				  peer->has_protocol_error ? NOTE_DAMAGE : NOTE_WARNING,
				  "%s; trying again", error->message);
		error_free(error);
		disconnect_all(relay, !peer->stop_by);
		if (!relay_pause(peer, backoff))
			return NULL;
		error = start(relay);
	}
	feed_note(&relay->feed, NOTE_WARNING,
		  "%s: connected again; what was traced meanwhile is missed",
		  relay->peer.url.relay);
	return NULL;
}

static struct error *run(struct feed *feed)
{
	struct relay *relay = container_of(feed, struct relay, feed);
	struct error *error = start(relay);

	if (error && relay->peer.stop_by) {
		error_free(error);
		error = NULL;
	}
	if (!error)
		feed_set_ready(feed);
	while (!error && !relay->is_over && !relay->peer.stop_by) {
		error = follow(relay);
		if (error)
			error = reconnect(relay, error);
	}
	disconnect_all(relay, error);
	vector_for_each(source, &relay->sources)
		if ((*source)->may_lack_last_packets)
			saved_gaps_add_missed(relay, *source);
	if (relay->missed_count)
		feed_note(feed, NOTE_WARNING,
			  "%s: the relay may have dropped events of %" PRIu64 " program%s",
			  relay->peer.url.relay, relay->missed_count,
			  relay->missed_count == 1 ? "" : "s");
	return error;
}

static void destroy(struct feed *feed)
{
	struct relay *relay = container_of(feed, struct relay, feed);

	sessions_free(relay);
	map_free(&relay->traces);
	vector_free(&relay->streams);
	relay_url_free(&relay->peer.url);
	free(relay);
}

struct error *relay_feed_create(const char *url, const struct relay_options *options,
				struct feed **feed)
{
	struct relay *relay = xcalloc(1, sizeof(*relay));
	struct error *error = relay_url_parse(url, &relay->peer.url);

	if (error) {
		destroy(&relay->feed);
		return error;
	}
	relay->feed = (struct feed){ run, destroy, arena_strdup(&relay->peer.url.arena, url) };
	relay->from_start = options->from_start;
	relay->connection.peer = &relay->peer;
	relay->peer.feed = &relay->feed;
	relay->connection.socket = -1;
	*feed = &relay->feed;
	return NULL;
}
