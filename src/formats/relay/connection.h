/* The socket to a relay. Requests are queued, and go out together when a reply is next read. */
#pragma once

#include "base/clock.h"
#include "event/feed.h"
#include "formats/relay/url.h"

/* The longest that a relay may take to accept a connection, or to send its next byte. */
#define RELAY_TIMEOUT_SECONDS 10

/* What the connections to one relay share. */
struct relay_peer {
	struct relay_url url;
	struct feed *feed;	 /* Or NULL. */
	uint32_t minor;		 /* Of the protocol. */
	bool has_protocol_error; /* The last error was in the relay's reply, not the network. */
	/* 0 until the user asks to stop. From this time on, no wait succeeds. */
	int64_t stop_by;
};

struct relay_connection {
	struct relay_peer *peer;
	int socket; /* -1 if it is not connected. */
	struct buffer requests;
	uint64_t offset; /* Of the next byte in all the replies. */
	size_t input_at, input_end;
	uint8_t input[16 << 10];
};

static inline int64_t relay_now(void)
{
	return clock_now(CLOCK_MONOTONIC);
}

MUST_CHECK struct error *relay_connect(struct relay_connection *connection);
void relay_disconnect(struct relay_connection *connection);
/* Returns false, at once, if the user has asked to stop. */
bool relay_pause(struct relay_peer *peer, int64_t duration);

MUST_CHECK struct error *relay_send(struct relay_connection *connection);
/*
 * Waits until one of @connections has a reply, and sets @ready to its index. The relay serves
 * nobody else while a long reply is unread, so replies must be read in the order that they come.
 */
MUST_CHECK struct error *relay_await_any(struct relay_connection *const *connections, size_t count,
					 size_t *ready);
MUST_CHECK struct error *relay_read(struct relay_connection *connection, void *data, size_t size);
/* Adds to @buffer, which grows only as the bytes arrive. */
MUST_CHECK struct error *relay_load(struct relay_connection *connection, struct buffer *buffer,
				    size_t size);
/* Makes the error for an invalid reply of @size bytes that was just read. */
ALLOCATES PRINTF(3, 4) struct error *relay_protocol_error(struct relay_connection *connection,
							  size_t size, const char *format, ...);
