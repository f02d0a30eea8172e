#pragma once

#include "analysis/analysis.h"
#include "cli/session.h"

/* Runs an analysis on the session's live timeline, and shows all that it gives. */
MUST_CHECK struct error *follow_analysis(struct session *session, const struct analysis_type *type,
					 const struct analysis_options *options);
