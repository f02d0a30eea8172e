/* What every command does first and last: opening the traces, and reporting their faults. */
#pragma once

#include "cli/capture.h"
#include "cli/messages.h"
#include "export/output_form.h"
#include "table/result.h"

enum exit_status {
	STATUS_DONE,
	STATUS_FAILED,
	STATUS_USAGE,
	STATUS_DAMAGED,
};

/* Starts zeroed, but for its options. */
struct session {
	const struct options *options;
	struct query query; /* With the timeline, aligned, and the user's window and filter. */
	struct inputs inputs;
	struct capture capture;
	/* Set these two before opening. They are as in struct capture. */
	bool follows;
	const char *presets;
	struct progress progress;
	bool is_quiet;	  /* It shows no progress. */
	int status;	  /* Of a command that Weft ran, to be passed on. */
	bool was_damaged; /* Kept by a command that opens it more than once. */
};

MUST_CHECK struct error *session_open(struct session *session, const char *const *paths,
				      size_t count);
/* Writes the warnings, frees all, and returns whether any input was damaged. */
bool session_close(struct session *session);

/* Opens all the command's arguments. */
static inline struct error *session_open_all(struct session *session)
{
	return session_open(session, session->options->traces.items,
			    session->options->traces.count);
}

enum output_form session_form(const struct session *session);
/* Adds how much was lost, sorts as the user asked, and writes to standard output. */
MUST_CHECK struct error *session_show(struct session *session, struct result *result);
