#include "formats/relay/connection.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <unistd.h>

#define TIME_TO_STOP NS_PER_SECOND
#define LOAD_STEP ((size_t)1 << 20)

static enum feed_wake wait_unless_stopped(struct relay_connection *connection, int descriptor,
					  short events, int64_t timeout)
{
	enum feed_wake wake = feed_wait(connection->feed, descriptor, events, timeout);

	if (wake == FEED_STOPPED && !connection->stop_by)
		connection->stop_by = relay_now() + TIME_TO_STOP;
	return wake;
}

bool relay_pause(struct relay_connection *connection, int64_t duration)
{
	return wait_unless_stopped(connection, -1, 0, max(duration, 0)) != FEED_STOPPED;
}

/* Sets errno on failure. */
static bool wait_for(struct relay_connection *connection, short events)
{
	struct pollfd request = { connection->socket, events };
	int64_t timeout = RELAY_TIMEOUT_SECONDS * NS_PER_SECOND;
	enum feed_wake wake = connection->feed ? wait_unless_stopped(connection, connection->socket,
								     events, timeout)
					       : FEED_STOPPED;

	if (connection->stop_by)
		timeout = connection->stop_by - relay_now();
	if (wake == FEED_READY ||
	    (wake == FEED_STOPPED && timeout > 0 && poll(&request, 1, (int)(timeout / NS_PER_MS))))
		return true;
	errno = ETIMEDOUT;
	return false;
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
	const struct relay_url *url = connection->url;
	struct addrinfo hints = { .ai_family = url->family, .ai_socktype = SOCK_STREAM }, *found;
	int problem = getaddrinfo(url->host, url->port, &hints, &found);

	connection->got_nonsense = false;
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

static struct error *broken(const struct relay_connection *connection)
{
	if (errno == ETIMEDOUT)
		return error_new("%s: the relay has not answered for %d s", connection->url->relay,
				 RELAY_TIMEOUT_SECONDS);
	return error_errno("%s: the connection to the relay is broken", connection->url->relay);
}

static struct error *send_requests(struct relay_connection *connection)
{
	struct buffer *requests = &connection->requests;

	for (size_t done = 0; done < requests->size;) {
		ssize_t sent = send(connection->socket, requests->data + done,
				    requests->size - done, MSG_NOSIGNAL);

		if (sent >= 0)
			done += sent;
		else if (errno != EAGAIN || !wait_for(connection, POLLOUT))
			return broken(connection);
	}
	requests->size = 0;
	return NULL;
}

static struct error *receive(struct relay_connection *connection, void *data, size_t size,
			     size_t *got)
{
	ssize_t result;

	while ((result = recv(connection->socket, data, size, 0)) < 0) {
		if (errno != EAGAIN)
			return broken(connection);
		/* The relay holds a short reply back until the one before it is acknowledged. */
		turn_on(connection, TCP_QUICKACK);
		if (!wait_for(connection, POLLIN))
			return broken(connection);
	}
	*got = result;
	return result ? NULL
		      : error_new("%s: the relay closed the connection", connection->url->relay);
}

struct error *relay_read(struct relay_connection *connection, void *data, size_t size)
{
	TRY(send_requests(connection));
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

struct error *relay_nonsense(struct relay_connection *connection, size_t size, const char *format,
			     ...)
{
	AUTO_BUFFER cause = { 0 };
	va_list arguments;

	va_start(arguments, format);
	buffer_vprintf(&cause, format, arguments);
	va_end(arguments);
	connection->got_nonsense = true;
	return error_at(connection->url->relay, connection->offset - size, "%s",
			buffer_text(&cause));
}
