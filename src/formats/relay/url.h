/* net://HOST[:PORT][/host/NAME/SESSION] */
#pragma once

#include <stdbool.h>

#include "base/error.h"

struct relay_url {
	const char *relay; /* As typed, up to the end of the port. */
	const char *host, *port;
	int family; /* AF_UNSPEC, AF_INET or AF_INET6. */
	/* Globs. Both are "*" if the URL ends after the port. */
	const char *machine, *session;
	bool is_bare;
	struct arena arena;
};

bool is_relay_url(const char *text);
/* @url is the caller's to free even on failure. */
MUST_CHECK struct error *relay_url_parse(const char *text, struct relay_url *url);
void relay_url_free(struct relay_url *url);

bool relay_url_matches(const struct relay_url *url, const char *machine, const char *session);
bool relay_url_has_glob(const struct relay_url *url);
