#include "cli/watching.h"

#include <unistd.h>

#include "base/spool.h"
#include "formats/ctf/metadata/types.h"
#include "live/interrupt.h"
#include "open/output.h"

/* The command's own --span has no bearing on what is saved. */
static const struct analysis_options no_analysis;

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

static struct error *check_interval(const struct session *session)
{
	int64_t interval = session->options->analysis.interval;

	return session->follows && interval >= 0 && interval < NS_PER_MS
		       ? error_usage("--interval takes 1ms or more with a live source")
		       : NULL;
}

static struct error *check_save(const struct options *options)
{
	/* The plain refusal would advise --force, which does not apply here. */
	CLEANUP(output_free)
	struct output output = { options->live.save, .force = true, .analysis = &no_analysis };

	TRY(output_check(&output, &options->traces));
	return output.folder.replaces
		       ? error_new("%s: a trace is there already; choose another name", output.path)
		       : NULL;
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
	if (address || typed->save)
		TRY(check_interval(session));
	return typed->save ? error_prefix(check_save(options), "--save") : NULL;
}

/* Written as one trace, they could not be read back. */
static bool has_too_many_streams(const struct timeline *timeline)
{
	size_t count = 0;

	vector_for_each(source, &timeline->sources)
		count += (*source)->stream_count;
	return count > CTF_MAX_STREAMS;
}

/* The parts are related again, now by every method, and written as one trace. */
static struct error *save(const struct session *session)
{
	const struct live_inputs *live = &session->live;
	const struct options *options = session->options;
	struct inputs_request request = live->request;
	CLEANUP(output_free)
	struct output output = { options->live.save, .analysis = &no_analysis };
	struct inputs inputs = { 0 };
	struct query query;

	request.paths = live->parts.items;
	request.names = live->names.items;
	request.count = live->parts.count;
	struct error *error = output_check(&output, &live->parts) ?: inputs_open(&inputs, &request);

	output.split = !error && has_too_many_streams(inputs.timeline);
	query_init(&query, &inputs, options->symbol_paths);
	error = error ?: output_write(&output, &query, interrupts_defer());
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
	if (!live->parts.count && live->queue && live->queue->sources.count)
		complain("warning", "--save: no event came, so nothing is written");
	struct error *error = live->parts.count ? save(session) : NULL;

	if (!error) {
		live_inputs_remove_parts(live);
		return NULL;
	}
	error = error_prefix(error, "--save: what was watched stays in %s", live->parts_folder);
	live->parts_folder = NULL;
	return error;
}

void watching_close(struct session *session)
{
	struct live_inputs *live = &session->live;

	/* Only merge -o has parts by now. */
	if (live->parts_folder && live->parts.count && !live->parts_are_merged) {
		AUTO_FREE char *message =
			xasprintf("what was watched stays in %s", live->parts_folder);

		complain(NULL, message);
	} else {
		live_inputs_remove_parts(live);
	}
	live_inputs_close(live);
	needs_free(&session->needs);
}

static void watch_to_the_end(struct session *session)
{
	struct live *live = session->inputs.timeline->live;
	AUTO_FREE struct slice *slice = xmalloc(sizeof(*slice));
	const char *length = session->options->window.length;
	int64_t end = TIME_MAX;

	if (length && !session->options->window.begin && parse_duration(length, &end))
		end = add_saturating(timeline_range(live->timeline).begin, end);
	else if (isatty(STDERR_FILENO) && !session->options->command.count)
		complain(NULL, "watching; Ctrl-C ends it");
	while (live_next(live, end, slice))
		live_release(live, slice);
}

/* Replaces the live timeline with one of what it kept. */
static struct error *open_kept(struct session *session, struct inputs_request request)
{
	const struct options *options = session->options;

	watch_to_the_end(session);
	TRY(watching_finish(session));
	if (!session->live.parts.count)
		return error_new("no live source gave anything");
	inputs_close(&session->inputs);
	session->inputs = (struct inputs){ 0 };
	request.paths = session->live.parts.items;
	request.names = session->live.names.items;
	request.count = session->live.parts.count;
	request.align = session->live.request.align;
	/* Advice that names the trace should name one that lasts. */
	if (options->live.save) {
		request.paths = &options->live.save;
		request.names = NULL;
		request.count = 1;
		request.align = (struct align_options){ 0 };
	}
	TRY(inputs_open(&session->inputs, &request));
	if (options->output && !options->split && !strcmp(options->format ?: "ctf", "ctf") &&
	    has_too_many_streams(session->inputs.timeline))
		return error_new("%s: one trace can have %d streams; more need --split",
				 options->output, CTF_MAX_STREAMS);
	return NULL;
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
	if (!session->live.queue)
		return NULL;
	return session->follows ? check_interval(session) : open_kept(session, *request);
}
