#include "cli/watching.h"

#include <unistd.h>

#include "api/output.h"
#include "base/spool.h"

static void tell(void *context, const struct note *note)
{
	struct session *session = context;

	session->was_damaged |= note->level == NOTE_DAMAGE;
	if (session->on_note)
		session->on_note(session->listener, note);
	else
		report_note(note);
}

static struct record_options choose_recording(struct session *session, const char *address)
{
	const struct record_options *record = &session->needs.record;

	needs_find(&session->needs, session->options, session->presets);
	if (address && session->presets && !strcmp(session->presets, "io") && !record->all &&
	    (record->pids.count || record->command.count))
		complain("warning", "a request seldom ends in the process that made it; add -a");
	return *record;
}

static struct error *check_options(const struct session *session, const char *address,
				   bool has_pipe)
{
	const struct options *options = session->options;
	const struct live_typed *typed = &options->live;

	if (address && !session->follows && !typed->save && !options->output)
		return error_usage(
			"%s is live, and this command reads a trace more than once; add --save DIR, and it will answer after Ctrl-C",
			address);
	if (!address && !has_pipe && typed->save)
		return error_usage("--save is for live sources; to copy a trace, use weft merge");
	if (!address && (options->record.all || options->record.presets.count))
		return error_usage("%s is for --live and ssh://",
				   options->record.all ? "-a" : "--preset");
	if (!address && (options->record.probes.count || options->record.graphs.count))
		return error_usage("--probe and --function-graph are for --live and ssh://");
	if (!typed->save)
		return NULL;
	CLEANUP(output_free) struct output output = { typed->save, .analysis = &options->analysis };

	return error_prefix(output_check(&output, &options->traces), "--save");
}

static struct error *go_on(const void *context)
{
	return NULL;
}

/* The parts are related again, now by every method, and written as one trace. */
static struct error *save(const struct session *session)
{
	const struct live_inputs *live = &session->live;
	const struct options *options = session->options;
	struct inputs_request request = live->request;
	CLEANUP(output_free)
	struct output output = { options->live.save, .analysis = &options->analysis };
	struct inputs inputs = { 0 };
	struct query query;

	request.paths = live->parts.items;
	request.names = live->names.items;
	request.count = live->parts.count;
	struct error *error = output_check(&output, &live->parts) ?: inputs_open(&inputs, &request);

	query_init(&query, &inputs, options->symbol_paths);
	error = error ?: output_write(&output, &query, (struct interruption){ go_on });
	query_free(&query);
	inputs_close(&inputs);
	return error;
}

struct error *watching_finish(struct session *session)
{
	struct live_inputs *live = &session->live;

	live_inputs_finish(live, &session->inputs);
	if (!live->parts_folder || !session->options->live.save || session->has_saved)
		return NULL;
	session->has_saved = true;
	struct error *error = live->parts.count ? save(session) : NULL;

	if (!error)
		return NULL;
	error = error_prefix(error, "--save: what was watched stays in %s", live->parts_folder);
	live->parts_folder = NULL;
	return error;
}

void watching_close(struct session *session)
{
	if (session->live.parts_folder)
		remove_parts(session->live.parts_folder);
	live_inputs_close(&session->live);
	needs_free(&session->needs);
}

static void watch_to_the_end(struct session *session)
{
	struct live *live = session->inputs.timeline->live;
	AUTO_FREE struct slice *slice = xmalloc(sizeof(*slice));
	const char *length = session->options->window.length;
	int64_t end = TIME_MAX;

	if (length && !session->options->window.begin && parse_duration(length, &end))
		end = add_saturating(timeline_span(live->timeline).begin, end);
	else if (isatty(STDERR_FILENO) && !session->options->command.count)
		complain(NULL, "watching; Ctrl-C ends it");
	while (live_next(live, end, slice))
		live_release(live, slice);
}

/* Replaces the live timeline with one of what it kept. */
static struct error *open_kept(struct session *session, struct inputs_request request)
{
	watch_to_the_end(session);
	TRY(watching_finish(session));
	inputs_close(&session->inputs);
	session->inputs = (struct inputs){ 0 };
	request.paths = session->live.parts.items;
	request.names = session->live.names.items;
	request.count = session->live.parts.count;
	/* Advice that names the trace should name one that lasts. */
	if (session->options->live.save) {
		request.paths = &session->options->live.save;
		request.names = NULL;
		request.count = 1;
		request.align = (struct align_options){ 0 };
	}
	return inputs_open(&session->inputs, &request);
}

struct error *watching_open(struct session *session, const struct inputs_request *request)
{
	const struct options *options = session->options;
	const struct live_typed *typed = &options->live;
	const char *address =
		typed->is_local ? "--live" : find_live_address(request->paths, request->count);
	struct live_request live = {
		.is_local = typed->is_local,
		.follows_pipes = typed->save || (session->follows && !typed->never_follows),
		.record = choose_recording(session, address),
		.relay = { typed->from_start },
		.max_delay = typed->max_delay,
		.keep_beside = typed->save
				       ?: address ? options->output
						  : NULL,
		.tell = tell,
		.listener = session,
	};

	TRY(check_options(session, address, request->count && is_pipe(*request->paths)));
	TRY(live_inputs_open(&session->live, &session->inputs, request, &live));
	return session->live.exchange && !session->follows ? open_kept(session, *request) : NULL;
}
