#include "view/server.h"

#include <arpa/inet.h>
#include <microhttpd.h>
#include <stdio.h>
#include <sys/random.h>
#include <unistd.h>

#include "view/assets.h"
#include "view/jobs.h"

enum {
	TOKEN_BYTES = 16,
	MAX_CONNECTIONS = 64,
	MAX_REQUEST_SIZE = 64 * 1024, /* With its headers, which may hold other servers' cookies. */
	IDLE_SECONDS = 60,
};

struct server {
	struct viewer *viewer;
	struct MHD_Daemon *daemon;
	struct route_jobs jobs;
	char token[2 * TOKEN_BYTES + 1];
	char ticket[2 * TOKEN_BYTES + 1];
	atomic_bool has_ticket; /* It was given out, and has not been used. */
	char *url;
	uint16_t port;
};

static const struct asset {
	const char *path, *type;
	const unsigned char *text;
} assets[] = {
	{ "/", "text/html; charset=utf-8", page_html },
	{ "/app.js", "text/javascript; charset=utf-8", page_script },
	{ "/style.css", "text/css; charset=utf-8", page_style },
};

static const struct route {
	const char *path;
	route_function *answer;
	bool is_slow;
} routes[] = {
	{ "/api/status", answer_status },	{ "/api/tracks", answer_tracks },
	{ "/api/overview", answer_overview },	{ "/api/intervals", answer_intervals },
	{ "/api/events", answer_events },	{ "/api/analysis", answer_analysis, true },
	{ "/api/flame", answer_flame, true },	{ "/api/why", answer_why, true },
	{ "/api/report", answer_report, true },
};

static const char *const headers[][2] = {
	{ "Content-Security-Policy",
	  "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
	  "img-src 'self' data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'" },
	{ "X-Content-Type-Options", "nosniff" },
	{ "Cross-Origin-Resource-Policy", "same-origin" },
	{ "Referrer-Policy", "no-referrer" },
	{ "Cache-Control", "no-store" },
};

static enum MHD_Result respond(struct MHD_Connection *connection, unsigned status, const char *type,
			       struct MHD_Response *response)
{
	if (!response)
		return MHD_NO;
	MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, type);
	for (size_t i = 0; i < ARRAY_SIZE(headers); i++)
		MHD_add_response_header(response, headers[i][0], headers[i][1]);
	enum MHD_Result result = MHD_queue_response(connection, status, response);

	MHD_destroy_response(response);
	return result;
}

/* Takes over @json's memory. */
static enum MHD_Result send_json(struct MHD_Connection *connection, unsigned status,
				 struct buffer *json)
{
	struct MHD_Response *response =
		MHD_create_response_from_buffer(json->size, json->data, MHD_RESPMEM_MUST_FREE);

	if (response)
		*json = (struct buffer){ 0 };
	return respond(connection, status, "application/json", response);
}

static enum MHD_Result refuse(struct MHD_Connection *connection, unsigned status,
			      struct error *error)
{
	AUTO_BUFFER json = { 0 };

	json_open(&json, NULL, '{');
	json_text(&json, "error", error->message);
	if (error->advice)
		json_text(&json, "advice", error->advice);
	json_close(&json, '}');
	error_free(error);
	return send_json(connection, status, &json);
}

static enum MHD_Result send_pending(struct MHD_Connection *connection, double progress)
{
	AUTO_BUFFER json = { 0 };

	json_open(&json, NULL, '{');
	json_flag(&json, "pending", true);
	json_real(&json, "progress", progress);
	json_close(&json, '}');
	return send_json(connection, MHD_HTTP_ACCEPTED, &json);
}

/*
 * Stops DNS rebinding: another site can point its name at this address, but the browser then sends
 * that name as the host. Any port is accepted, since a tunnel has its own.
 */
static bool is_local_host(const char *host)
{
	static const char *const names[] = { "127.0.0.1", "localhost", "[::1]" };

	for (size_t i = 0; host && i < ARRAY_SIZE(names); i++) {
		if (strncasecmp(host, names[i], strlen(names[i])) != 0)
			continue;
		const char *port = host + strlen(names[i]);

		return !*port || (*port == ':' && !port[1 + strspn(port + 1, "0123456789")]);
	}
	return false;
}

/* Compares in constant time. */
static bool matches_secret(const char *secret, const char *text)
{
	volatile unsigned char difference = 0;

	if (!text || strlen(text) != strlen(secret))
		return false;
	for (size_t i = 0; text[i]; i++)
		difference |= text[i] ^ secret[i];
	return !difference;
}

static enum MHD_Result add_parameter(void *context, enum MHD_ValueKind kind, const char *name,
				     const char *value)
{
	buffer_add(context, name, strlen(name) + 1);
	buffer_add(context, value ?: "", strlen(value ?: "") + 1);
	return MHD_YES;
}

static enum MHD_Result serve_route(struct server *server, struct MHD_Connection *connection,
				   const struct route *route)
{
	CLEANUP(request_free) struct request request = { server->viewer };

	MHD_get_connection_values(connection, MHD_GET_ARGUMENT_KIND, add_parameter,
				  &request.parameters);
	if (!matches_secret(server->token, request_text(&request, "token")))
		return refuse(connection, MHD_HTTP_FORBIDDEN,
			      error_usage("the token is missing or wrong; open the address that "
					  "weft view printed"));
	struct error *error = route->is_slow ? jobs_answer(&server->jobs, &request, route->answer)
					     : request_answer(&request, route->answer);

	/*
	 * A failed analysis is sent as 200, since a browser logs every other status as a page
	 * error.
	 */
	if (error)
		return refuse(connection,
			      error->kind == ERROR_USAGE ? MHD_HTTP_BAD_REQUEST : MHD_HTTP_OK,
			      error);
	return request.is_pending ? send_pending(connection, request.progress)
				  : send_json(connection, MHD_HTTP_OK, &request.answer);
}

static enum MHD_Result redeem_ticket(struct server *server, struct MHD_Connection *connection)
{
	const char *given =
		MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, "ticket");

	if (!matches_secret(server->ticket, given) || !atomic_exchange(&server->has_ticket, false))
		return refuse(connection, MHD_HTTP_FORBIDDEN,
			      error_usage("this address works once; open the one that weft view "
					  "printed"));
	struct MHD_Response *response =
		MHD_create_response_from_buffer(0, "", MHD_RESPMEM_PERSISTENT);

	if (response)
		MHD_add_response_header(response, MHD_HTTP_HEADER_LOCATION,
					strrchr(server->url, '/'));
	return respond(connection, MHD_HTTP_SEE_OTHER, "text/plain", response);
}

static enum MHD_Result serve(void *context, struct MHD_Connection *connection, const char *path,
			     const char *method, const char *version, const char *body,
			     size_t *body_size, void **state)
{
	if (!is_local_host(MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Host")))
		return refuse(connection, MHD_HTTP_FORBIDDEN,
			      error_usage("the host must be localhost or 127.0.0.1"));
	if (strcmp(method, MHD_HTTP_METHOD_GET) != 0)
		return refuse(connection, MHD_HTTP_BAD_REQUEST, error_usage("only GET is served"));
	/*
	 * libmicrohttpd calls first with only the headers. Answering then would close the
	 * connection.
	 */
	if (!*state) {
		*state = connection;
		return MHD_YES;
	}
	if (*body_size)
		return MHD_NO;
	for (const struct asset *it = assets; it < assets + ARRAY_SIZE(assets); it++)
		if (!strcmp(path, it->path))
			return respond(connection, MHD_HTTP_OK, it->type,
				       MHD_create_response_from_buffer(
					       strlen((const char *)it->text), (void *)it->text,
					       MHD_RESPMEM_PERSISTENT));
	if (!strcmp(path, "/open"))
		return redeem_ticket(context, connection);
	for (const struct route *it = routes; it < routes + ARRAY_SIZE(routes); it++)
		if (!strcmp(path, it->path))
			return serve_route(context, connection, it);
	return refuse(connection, MHD_HTTP_NOT_FOUND, error_usage("there is no such page"));
}

static struct error *make_secret(char *secret)
{
	unsigned char bytes[TOKEN_BYTES];

	if (getentropy(bytes, sizeof(bytes)))
		return error_errno("cannot make a token");
	for (size_t i = 0; i < TOKEN_BYTES; i++)
		snprintf(secret + 2 * i, 3, "%02x", bytes[i]);
	return NULL;
}

struct error *server_start(struct viewer *viewer, uint16_t port, struct server **started)
{
	struct server *server = *started = xcalloc(1, sizeof(*server));
	struct sockaddr_in address = { AF_INET, htons(port), { htonl(INADDR_LOOPBACK) } };

	server->viewer = viewer;
	server->jobs = NO_JOBS;
	TRY(make_secret(server->token));
	TRY(make_secret(server->ticket));
	server->daemon = MHD_start_daemon(
		MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, port,
		NULL, NULL, serve, server, MHD_OPTION_SOCK_ADDR, &address,
		MHD_OPTION_CONNECTION_LIMIT, (unsigned)MAX_CONNECTIONS,
		MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)MAX_REQUEST_SIZE,
		MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_SECONDS, MHD_OPTION_END);
	if (!server->daemon)
		return error_errno("cannot listen on port %u (--port 0 takes any)", port);
	server->port = MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_BIND_PORT)->port;
	server->url = xasprintf("http://127.0.0.1:%u/?token=%s", server->port, server->token);
	return NULL;
}

const char *server_url(const struct server *server)
{
	return server->url;
}

char *server_single_use_url(struct server *server)
{
	server->has_ticket = true;
	return xasprintf("http://127.0.0.1:%u/open?ticket=%s", server->port, server->ticket);
}

void server_stop(struct server *server)
{
	if (!server)
		return;
	if (server->daemon)
		MHD_stop_daemon(server->daemon);
	jobs_free(&server->jobs);
	free(server->url);
	free(server);
}
