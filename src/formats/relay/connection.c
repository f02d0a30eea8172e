#include "formats/relay/connection.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <unistd.h>

#define TIME_TO_STOP NS_PER_SECOND
#define POLL_STEP_MS 100
#define LOAD_STEP ((size_t)1 << 20)

bool relay_pause(struct relay_peer *peer, int64_t duration)
{
	if (feed_wait(peer->feed, -1, 0, max(duration, 0)) == FEED_STOPPED && !peer->stop_by)
		peer->stop_by = relay_now() + TIME_TO_STOP;
	return !peer->stop_by;
}

/* Sets errno on failure. */
static bool wait_for_any(struct relay_peer *peer, struct pollfd *sockets, size_t count)
{
	/* Counting polls instead of time avoids a timeout after the process was suspended. */
	for (int turn = 0; turn < RELAY_TIMEOUT_SECONDS * 1000 / POLL_STEP_MS; turn++) {
		if (peer->stop_by && relay_now() > peer->stop_by)
			break;
		if (poll(sockets, count, POLL_STEP_MS) > 0)
			return true;
		if (peer->feed)
			relay_pause(peer, 0);
	}
	errno = ETIMEDOUT;
	return false;
}

static bool wait_for(struct relay_connection *connection, short events)
{
	return wait_for_any(connection->peer, &(struct pollfd){ connection->socket, events }, 1);
}

static void turn_on(const struct relay_connection *connection, int option)
{
	setsockopt(connection->socket, IPPROTO_TCP, option, &(int){ 1 }, sizeof(int));
}

/* Returns an errno, or 0. */
static int connect_to(struct relay_connection *connection, const struct addrinfo *address)
{
	int problem = 0;

	connection->socket =
		socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (connection->socket < 0)
		return errno;
	turn_on(connection, TCP_NODELAY);
	if (!connect(connection->socket, address->ai_addr, address->ai_addrlen))
		return 0;
	if (errno != EINPROGRESS || !wait_for(connection, POLLOUT) ||
	    getsockopt(connection->socket, SOL_SOCKET, SO_ERROR, &problem,
		       &(socklen_t){ sizeof(problem) }))
		return errno;
	return problem;
}

struct error *relay_connect(struct relay_connection *connection)
{
	const struct relay_url *url = &connection->peer->url;
	struct addrinfo hints = { .ai_family = url->family, .ai_socktype = SOCK_STREAM }, *found;
	int problem = getaddrinfo(url->host, url->port, &hints, &found);

	connection->peer->has_protocol_error = false;
	if (problem)
		return error_new("%s: cannot find the relay: %s", url->relay,
				 gai_strerror(problem));
	for (const struct addrinfo *address = found; address; address = address->ai_next) {
		problem = connect_to(connection, address);
		if (!problem)
			break;
		relay_disconnect(connection);
	}
	freeaddrinfo(found);
	errno = problem;
	return problem ? error_errno("%s: cannot reach the relay", url->relay) : NULL;
}

void relay_disconnect(struct relay_connection *connection)
{
	if (connection->socket >= 0)
		close(connection->socket);
	connection->socket = -1;
	connection->offset = connection->input_at = connection->input_end = 0;
	buffer_free(&connection->requests);
}

static struct error *connection_error(const struct relay_connection *connection)
{
	if (errno == ETIMEDOUT)
		return error_new("%s: the relay has not answered for %d s",
				 connection->peer->url.relay, RELAY_TIMEOUT_SECONDS);
	return error_errno("%s: the connection to the relay is broken",
			   connection->peer->url.relay);
}

struct error *relay_send(struct relay_connection *connection)
{
	struct buffer *requests = &connection->requests;

	for (size_t done = 0; done < requests->size;) {
		ssize_t sent = send(connection->socket, requests->data + done,
				    requests->size - done, MSG_NOSIGNAL);

		if (sent >= 0)
			done += sent;
		else if (errno != EAGAIN || !wait_for(connection, POLLOUT))
			return connection_error(connection);
	}
	requests->size = 0;
	return NULL;
}

struct error *relay_await_any(struct relay_connection *const *connections, size_t count,
			      size_t *ready)
{
	AUTO_FREE struct pollfd *sockets = xcalloc(count, sizeof(*sockets));

	/* A reply may already be in a connection's input buffer. */
	for (*ready = 0; *ready < count; ++*ready) {
		const struct relay_connection *connection = connections[*ready];

		if (count == 1 || connection->input_at < connection->input_end)
			return NULL;
		sockets[*ready] = (struct pollfd){ connection->socket, POLLIN };
	}
	if (!wait_for_any((*connections)->peer, sockets, count))
		return connection_error(*connections);
	for (*ready = 0; !sockets[*ready].revents;)
		++*ready;
	return NULL;
}

static struct error *receive(struct relay_connection *connection, void *data, size_t size,
			     size_t *got)
{
	ssize_t result;

	while ((result = recv(connection->socket, data, size, 0)) < 0) {
		if (errno != EAGAIN)
			return connection_error(connection);
		/* The relay holds a short reply back until the one before it is acknowledged. */
		turn_on(connection, TCP_QUICKACK);
		if (!wait_for(connection, POLLIN))
			return connection_error(connection);
	}
	*got = result;
	return result ? NULL
		      : error_new("%s: the relay closed the connection",
				  connection->peer->url.relay);
}

struct error *relay_read(struct relay_connection *connection, void *data, size_t size)
{
	TRY(relay_send(connection));
	for (size_t done = 0, got; done < size; done += got, connection->offset += got) {
		uint8_t *out = (uint8_t *)data + done;

		got = min(size - done, connection->input_end - connection->input_at);
		if (got) {
			memcpy(out, connection->input + connection->input_at, got);
			connection->input_at += got;
		} else if (size - done >= sizeof(connection->input)) {
			TRY(receive(connection, out, size - done, &got));
		} else {
			connection->input_at = connection->input_end = 0;
			TRY(receive(connection, connection->input, sizeof(connection->input),
				    &connection->input_end));
		}
	}
	return NULL;
}

struct error *relay_load(struct relay_connection *connection, struct buffer *buffer, size_t size)
{
	for (size_t step; size; size -= step) {
		step = min(size, max(buffer->size, LOAD_STEP));
		TRY(relay_read(connection, buffer_reserve(buffer, step), step));
		buffer->size += step;
	}
	return NULL;
}

struct error *relay_protocol_error(struct relay_connection *connection, size_t size,
				   const char *format, ...)
{
	AUTO_BUFFER cause = { 0 };

	buffer_printf_varargs(&cause, format);
	connection->peer->has_protocol_error = true;
	return error_at(connection->peer->url.relay, connection->offset - size, "%s",
			buffer_text(&cause));
}
