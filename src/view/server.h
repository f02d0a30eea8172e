/* The HTTP server: the page for anyone on this machine, and its data for whoever has the token. */
#pragma once

#include "view/viewer.h"

struct server;

/* Listens on the loopback address, on threads of its own. A @port of 0 takes any that is free. */
MUST_CHECK struct error *server_start(struct viewer *viewer, uint16_t port, struct server **server);
/* With the token. */
const char *server_url(const struct server *server);
/* One that leads there once, for a command line, which other users can read. Free it. */
char *server_single_use_url(struct server *server);
/* @server may be NULL. */
void server_stop(struct server *server);
