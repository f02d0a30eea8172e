/*
 * LTTng's viewer protocol, 2.4 to 2.15. Replies have no header: each relay_read_*() takes the one
 * to the oldest relay_ask_*() that is not yet answered.
 */
#pragma once

#include "formats/relay/connection.h"

/* The limits that docs/formats/relay.md states. */
#define RELAY_MAX_SESSIONS 16384
#define RELAY_MAX_STREAMS 65536
#define RELAY_MAX_NAME 255
#define RELAY_MAX_PACKET_SIZE (1 << 30)

/* So many requests fit the socket's buffers, though the relay stops reading while it replies. */
#define RELAY_MAX_PIPELINE 256

/* A relay's session. The kernel and userspace halves of an LTTng session have the same names. */
struct relay_listed {
	uint64_t id;
	int64_t period; /* The live timer; 0 if it is not live. */
	uint32_t viewers, streams;
	char machine[RELAY_MAX_NAME + 1], name[RELAY_MAX_NAME + 1];
};

typedef VECTOR(struct relay_listed) relay_listing;

/* Connects, and agrees on a version. */
MUST_CHECK struct error *relay_open(struct relay_connection *connection);
int relay_compare_names(const void *left, const void *right);
/* Replaces @listing, sorted by name, since the order of sources breaks ties in time. */
MUST_CHECK struct error *relay_list(struct relay_connection *connection, relay_listing *listing);

enum relay_offer_status {
	OFFER_MADE,
	OFFER_LATER, /* There may be new streams, but the session is being rotated. */
	OFFER_HELD,  /* Another viewer is attached. */
	OFFER_GONE,
};

/* The relay's reply about new streams. A relay_offered follows for each of the @count. */
struct relay_offer {
	enum relay_offer_status status;
	uint32_t count;
};

struct relay_offered {
	uint64_t id, trace_id;
	bool is_metadata;
	char folder[4096 + 1], name[RELAY_MAX_NAME + 1];
};

MUST_CHECK struct error *relay_attach(struct relay_connection *connection, uint64_t session,
				      bool from_start, struct relay_offer *offer);
void relay_ask_streams(struct relay_connection *connection, uint64_t session);
MUST_CHECK struct error *relay_read_offer(struct relay_connection *connection,
					  struct relay_offer *offer);
MUST_CHECK struct error *relay_read_offered(struct relay_connection *connection,
					    struct relay_offered *stream);

enum relay_index_status {
	INDEX_NONE,
	INDEX_PACKET,
	INDEX_RETRY, /* There is no packet yet, and no news about time. */
	INDEX_HUNG_UP,
	INDEX_FAILED,
	INDEX_BEACON, /* There is nothing before @end. */
	INDEX_AT_END,
};

struct relay_index {
	enum relay_index_status status;
	bool has_new_metadata;
	uint32_t size;
	uint64_t offset, stream_class_id;
	uint64_t begin, end; /* Values of the clock. A beacon has only the end. */
};

void relay_ask_index(struct relay_connection *connection, uint64_t stream);
MUST_CHECK struct error *relay_read_index(struct relay_connection *connection,
					  struct relay_index *index);

enum relay_result {
	RELAY_GIVEN,
	RELAY_NOT_YET,
	RELAY_REFUSED,
};

void relay_ask_packet(struct relay_connection *connection, uint64_t stream,
		      const struct relay_index *index);
/* These two append what the relay gives to @data. */
MUST_CHECK struct error *relay_read_packet(struct relay_connection *connection,
					   const struct relay_index *index, struct buffer *data,
					   enum relay_result *result);
MUST_CHECK struct error *relay_get_metadata(struct relay_connection *connection, uint64_t stream,
					    struct buffer *data, enum relay_result *result);
