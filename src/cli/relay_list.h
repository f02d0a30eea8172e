/* weft info net://HOST */
#pragma once

#include "cli/session.h"

/* Whether all the arguments name relays, and none a session. */
bool names_only_relays(const string_list *paths);
MUST_CHECK struct error *list_relays(struct session *session);
