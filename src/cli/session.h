/* What every command does first and last: opening the traces, and reporting their faults. */
#pragma once

#include "cli/needs.h"
#include "export/output_form.h"
#include "live/inputs.h"
#include "open/inputs.h"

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
	struct live_inputs live;
	bool follows; /* The command can read a live timeline. It is then told so by timeline.live.
		       */
	bool has_saved;
	const char *presets; /* The command's. */
	struct needs needs;
	/* If set, this gets what a live source has to say, in place of standard error. */
	void (*on_note)(void *listener, const struct note *note);
	void *listener;
	struct progress progress;
	bool is_quiet;	  /* It shows no progress. */
	int status;	  /* Of a command that Weft ran, to be passed on. */
	bool was_damaged; /* For a command that opens it more than once. */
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

/* Returns whether it tells of damage. */
bool report_note(const struct note *note);
/* "weft: KIND: MESSAGE" on standard error. @kind may be NULL. */
void complain(const char *kind, const char *message);
