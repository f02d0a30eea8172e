/* The part of a session that is about live sources: their options, and keeping what they give. */
#pragma once

#include "cli/session.h"

/* As inputs_open(), into the session. A command that does not follow gets what was kept. */
MUST_CHECK struct error *watching_open(struct session *session,
				       const struct inputs_request *request);
/* Ends the feeds. Returns the failure of --save, if any. */
MUST_CHECK struct error *watching_finish(struct session *session);
/* After the inputs have been closed. */
void watching_close(struct session *session);
