#pragma once

#include "cli/session.h"

/* Runs an analysis on the session's live timeline, and shows all that it gives. Free run.result. */
MUST_CHECK struct error *follow_analysis(struct session *session, struct analysis_run *run);
