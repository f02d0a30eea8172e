#include "formats/relay/url.h"

#include <fnmatch.h>
#include <string.h>
#include <sys/socket.h>

#include "base/units.h"
#include "formats/scan.h"

#define DEFAULT_PORT "5344"

/* What follows the scheme, or NULL. */
static const char *skip_scheme(const char *text, int *family)
{
	static const struct {
		const char *name;
		int family;
	} schemes[] = { { "net://", AF_UNSPEC }, { "net4://", AF_INET }, { "net6://", AF_INET6 } };

	for (size_t i = 0; i < ARRAY_SIZE(schemes); i++)
		if (!strncmp(text, schemes[i].name, strlen(schemes[i].name))) {
			*family = schemes[i].family;
			return text + strlen(schemes[i].name);
		}
	return NULL;
}

bool is_relay_url(const char *text)
{
	int family;

	return skip_scheme(text, &family);
}

static const char *take_until(struct relay_url *url, const char **at, const char *stops)
{
	size_t length = strcspn(*at, stops);

	*at += length;
	return arena_strndup(&url->arena, *at - length, length);
}

/* Returns what is wrong, or NULL. */
static const char *parse(const char *text, struct relay_url *url)
{
	const char *at = skip_scheme(text, &url->family);

	if (!at)
		return "it does not start with net://";
	bool has_brackets = take_prefix(&at, "[");

	url->host = take_until(url, &at, has_brackets ? "]/" : ":/");
	if (has_brackets && !take_prefix(&at, "]"))
		return "a ] is missing";
	if (!*url->host)
		return "the relay's host is missing";
	url->port = take_prefix(&at, ":") ? take_until(url, &at, "/") : DEFAULT_PORT;
	if (!is_port(url->port))
		return "the port is not a number from 1 to 65535";
	url->relay = arena_strndup(&url->arena, text, at - text);
	url->is_bare = !*at || !strcmp(at, "/");
	if (url->is_bare)
		return NULL;
	if (!take_prefix(&at, "/host/"))
		return "/host/ is missing";
	url->machine = take_until(url, &at, "/");
	if (!*url->machine)
		return "the traced machine's name is missing";
	url->session = take_prefix(&at, "/") ? take_until(url, &at, "/") : "";
	if (!*url->session)
		return "the session's name is missing";
	return *at && at[1] ? "something follows the session's name" : NULL;
}

struct error *relay_url_parse(const char *text, struct relay_url *url)
{
	*url = (struct relay_url){ .machine = "*", .session = "*" };
	const char *problem = parse(text, url);

	if (!problem)
		return NULL;
	return error_usage("%s: %s; the form is net://HOST[:PORT]/host/NAME/SESSION", text,
			   problem);
}

void relay_url_free(struct relay_url *url)
{
	arena_free(&url->arena);
}

static bool matches(const char *glob, const char *name)
{
	return !strcmp(glob, name) || !fnmatch(glob, name, 0);
}

bool relay_url_matches(const struct relay_url *url, const char *machine, const char *session)
{
	return matches(url->machine, machine) && matches(url->session, session);
}

bool relay_url_has_glob(const struct relay_url *url)
{
	return strpbrk(url->machine, "*?[") || strpbrk(url->session, "*?[");
}
