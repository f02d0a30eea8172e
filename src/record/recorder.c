/* The recorder's loop. */
#include "record/recorder.h"

#include <inttypes.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

/* The longest that an event stays in a ring. */
#define TICK_MS 100
/* An event gets its time a moment before it is in the ring, so a round stops short of now. */
#define SETTLING_NS (100 * NS_PER_US)
/* Whoever follows a pipe believes each round's end, even if a vCPU was preempted in that moment. */
#define PIPE_SETTLING_NS (10 * NS_PER_MS)

/* A program cannot wake us, since that would take a system call. */
#define PROGRAM_TICK_MS 4
#define SEARCH_INTERVAL (250 * NS_PER_MS)
/* The most of the programs' events in a round: little enough to stay in the cache. */
#define OWN_ROUND_SIZE ((size_t)1 << 20)

/* Progress is noted when the recording has grown by one part in this many. */
#define PROGRESS_STEPS 64
#define LONGEST_PROGRESS_STEP NS_PER_SECOND

enum {
	POLL_SIGNALS,
	POLL_CONTROL,
	POLL_LIFELINE,
	POLL_ARRIVALS,
};

void record_tell(const struct record_options *options, const char *kind, const char *format, ...)
{
	AUTO_BUFFER message = { 0 };
	va_list arguments;

	va_start(arguments, format);
	buffer_vprintf(&message, format, arguments);
	va_end(arguments);
	if (options->messages)
		dprintf(options->messages, "weft: %s%s%s\n", kind ?: "", kind ? ": " : "",
			buffer_text(&message));
	else
		options->tell(kind, buffer_text(&message));
}

/* SIGPIPE and SIGXFSZ become errors of write(), like a full disk. */
static struct error *take_signals(struct recorder *recorder)
{
	static const int numbers[] = { SIGINT, SIGTERM, SIGCHLD, SIGUSR2, SIGPIPE, SIGXFSZ };
	struct sigaction hangup;
	sigset_t set;

	sigemptyset(&set);
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		sigaddset(&set, numbers[i]);
	if (!sigaction(SIGHUP, NULL, &hangup) && hangup.sa_handler != SIG_IGN)
		sigaddset(&set, SIGHUP);
	signal(SIGCHLD, SIG_DFL);
	sigprocmask(SIG_BLOCK, &set, &recorder->original_mask);
	recorder->signals = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
	return recorder->signals < 0 ? error_errno("cannot watch for signals") : NULL;
}

/* Returns whether any said to stop. */
static bool read_signals(struct recorder *recorder)
{
	struct signalfd_siginfo info;
	bool stops = false;

	while (read(recorder->signals, &info, sizeof(info)) == sizeof(info)) {
		stops |= info.ssi_signo == SIGINT || info.ssi_signo == SIGTERM ||
			 info.ssi_signo == SIGHUP;
		if (info.ssi_signo == SIGUSR2 && recorder->flight)
			snapshots_demand(&recorder->snapshots, "signal", "SIGUSR2 asked for it",
					 NO_ID);
	}
	return stops;
}

static struct error *add_own_events(struct recorder *recorder)
{
	struct packer *packer = &recorder->packer;

	TRY(packer_take_up(packer, recorder->flight ? NULL : recorder->sink));
	if (recorder->watch)
		watch_take_up(recorder->watch);
	collector_deliver(&recorder->collector, &recorder->drain);
	return NULL;
}

/* Ever less often, so that the journal of a long recording stays small. */
static struct error *note_progress(struct recorder *recorder, int64_t time, bool is_last)
{
	AUTO_BUFFER line = { 0 };

	if (recorder->flight || (time < max(recorder->next_progress, recorder->began) && !is_last))
		return NULL;
	recorder->next_progress =
		time + min((time - recorder->began) / PROGRESS_STEPS, LONGEST_PROGRESS_STEP);
	progress_add_line(&line, time, !is_last);
	return recorder->sink->append(recorder->sink, FILE_JOURNAL, line.data, line.size);
}

static struct error *run_round(struct recorder *recorder, int64_t time, bool is_last)
{
	struct buffer *lines = &recorder->tasks.journal.unsent;
	struct sink *sink = recorder->sink;

	for (uint32_t lane = 0; lane < recorder->rings.list.count; lane++) {
		struct ring *ring = &recorder->rings.list.items[lane];

		drain_ring(&recorder->drain, ring, lane, time);
		if (is_last)
			drain_last_loss(&recorder->drain, ring, lane, time,
					recorder->rings.is_old_kernel);
		TRY(packer_flush(&recorder->packer, lane, sink));
	}
	for (uint32_t i = 0; i < recorder->graph.buffers.count; i++) {
		uint32_t lane = recorder->rings.list.count + i;

		call_graph_drain(&recorder->graph, &recorder->graph.buffers.items[i],
				 &recorder->drain, lane, time);
		TRY(packer_flush(&recorder->packer, lane, sink));
	}
	tasks_settle(&recorder->tasks, time, recorder->flight ? recorder->flight->horizon : time);
	TRY(add_own_events(recorder));
	if (lines->size)
		TRY(sink->append(sink, FILE_JOURNAL, lines->data, lines->size));
	lines->size = 0;
	/* The last has the losses, which go first. */
	for (uint32_t lane = recorder->packer.lane_count; lane-- > recorder->packer.first_own_lane;)
		TRY(packer_flush(&recorder->packer, lane, sink));
	TRY(note_progress(recorder, time, is_last));
	if (sink->end_round)
		TRY(sink->end_round(sink, time));
	if (recorder->watch)
		watch_end_round(recorder->watch, time);
	if (recorder->flight)
		snapshots_advance(&recorder->snapshots, time);
	return NULL;
}

/* Takes all that happened up to @time, in rounds that are not too large. */
static struct error *catch_up(struct recorder *recorder, int64_t time, bool is_last)
{
	if (has_programs(recorder->options))
		members_survey(&recorder->collector.members);
	for (int64_t cut = TIME_MIN; cut < time;) {
		cut = time;
		vector_for_each(ring, &recorder->rings.list)
			cut = min(cut, drain_time_for_size(&recorder->drain, ring,
							   recorder->round_size));
		cut = collector_gather(&recorder->collector, cut,
				       min(recorder->round_size, OWN_ROUND_SIZE));
		TRY(run_round(recorder, cut, is_last && cut == time));
	}
	return NULL;
}

static struct error *take_refusal(struct recorder *recorder)
{
	struct error *error = recorder->refusal;

	recorder->refusal = NULL;
	return error;
}

static void announce(const struct recorder *recorder)
{
	const struct record_options *options = recorder->options;
	size_t refused = recorder->refusal ? 0 : recorder->refused_descendants;
	size_t count = recorder->target.descendants.count - refused;
	bool awaits_user = !recorder->target.program && !options->is_watched;
	const char *ending = awaits_user && options->duration < 0 ? "; Ctrl-C stops" : "";

	if (count)
		record_tell(options, NULL, "recording, with %zu descendant%s that already ran%s",
			    count, count == 1 ? "" : "s", ending);
	else if (awaits_user)
		record_tell(options, NULL, "recording%s", ending);
	if (refused)
		record_tell(options, "warning",
			    "descendants left out, since this user may not trace them: %zu",
			    refused);
}

/* Threads are listed once the rings run, so that none is missed in between. */
static struct error *start(struct recorder *recorder)
{
	struct target *target = &recorder->target;
	AUTO_FREE id_list pids = { 0 };

	if (recorder->request.starts_at_exec)
		vector_push(&pids, target->child);
	else
		rings_enable(&recorder->rings, true);
	if (recorder->options->all)
		host_list_ids(&pids, "/proc");
	vector_for_each(pid, target->pids.count ? &target->pids : &pids)
		tasks_scan(&recorder->tasks, *pid);
	vector_for_each(pid, &target->descendants)
		tasks_scan(&recorder->tasks, *pid);
	call_graph_enable(&recorder->graph, true);
	vector_for_each(pid, &target->pids)
		switches_turn_on(&recorder->switches, *pid, false);
	vector_for_each(pid, &target->descendants)
		switches_turn_on(&recorder->switches, *pid, false);
	if (recorder->refusal && !target->program && !recorder->switches.held.count)
		return take_refusal(recorder);
	if (recorder->refusal)
		record_tell(recorder->options, "warning",
			    "recording only the program's own events, and not the kernel's: %s",
			    recorder->refusal->message);
	announce(recorder);
	return target_release(target);
}

/* A program that a process of -p starts has none of our variables. */
static void search_programs(struct recorder *recorder, int64_t now)
{
	AUTO_FREE id_list pids = { 0 };

	if (!recorder->target.pids.count || now < recorder->next_search)
		return;
	recorder->next_search = now + SEARCH_INTERVAL;
	tasks_list_processes(&recorder->tasks, &pids);
	switches_sweep(&recorder->switches);
	vector_for_each(pid, &pids)
		switches_turn_on(&recorder->switches, *pid, true);
}

/* Returns when a descriptor is ready, a program's ring is filling up, or it is @end. */
static void await_round(struct recorder *recorder, struct pollfd *polled, size_t count, int64_t end)
{
	struct ring_collector *collector = &recorder->collector;
	int64_t most = !collector->members.list.count ? TICK_MS
		       : collector->was_pressed	      ? 1
						      : PROGRAM_TICK_MS;

	for (int64_t now = clock_now(CLOCK_MONOTONIC);
	     !poll(polled, count, (int)min(max(end - now, 0) / NS_PER_MS + 1, most)) &&
	     !(collector->was_pressed = collector_is_pressed(collector)) &&
	     (now = clock_now(CLOCK_MONOTONIC)) < end;)
		;
}

static struct error *record_until_stopped(struct recorder *recorder, bool *was_interrupted)
{
	int64_t duration = recorder->options->duration;
	int64_t end =
		duration < 0 ? TIME_MAX : add_saturating(clock_now(CLOCK_MONOTONIC), duration);
	int control = recorder->flight ? recorder->snapshots.control.descriptor : -1;
	int64_t settling = strcmp(recorder->options->output, "-") ? SETTLING_NS : PIPE_SETTLING_NS;
	int lifeline = recorder->options->is_watched ? recorder->options->lifeline : -1;
	int arrivals = has_programs(recorder->options) ? recorder->collector.members.arrivals : -1;
	AUTO_VECTOR(struct pollfd) polled = { 0 };

	vector_push(&polled, (struct pollfd){ recorder->signals, POLLIN });
	vector_push(&polled, (struct pollfd){ control, POLLIN });
	vector_push(&polled, (struct pollfd){ lifeline, POLLRDHUP });
	vector_push(&polled, (struct pollfd){ arrivals, POLLIN });
	vector_for_each(ring, &recorder->rings.list)
		vector_push(&polled, (struct pollfd){ ring->descriptor, POLLIN });
	vector_for_each(buffer, &recorder->graph.buffers)
		vector_push(&polled, (struct pollfd){ buffer->descriptor, POLLIN });
	for (int64_t now; (now = clock_now(CLOCK_MONOTONIC)) < end;) {
		await_round(recorder, polled.items, polled.count,
			    min(end, now + TICK_MS * NS_PER_MS));
		if (polled.items[POLL_CONTROL].revents)
			snapshots_serve(&recorder->snapshots);
		*was_interrupted = polled.items[POLL_SIGNALS].revents && read_signals(recorder);
		*was_interrupted |= polled.items[POLL_LIFELINE].revents;
		if (target_has_ended(&recorder->target) || *was_interrupted)
			break;
		TRY(catch_up(recorder, clock_now(CLOCK_MONOTONIC) - settling, false));
		search_programs(recorder, now);
	}
	/* What comes later is left out, since the events are not all turned off at one instant. */
	int64_t stop = clock_now(CLOCK_MONOTONIC);

	switches_turn_off(&recorder->switches);
	rings_enable(&recorder->rings, false);
	call_graph_enable(&recorder->graph, false);
	return catch_up(recorder, stop, true);
}

/* Returns the status as a shell gives it. */
static int report_command(struct recorder *recorder, pid_t child)
{
	const struct target *target = &recorder->target;
	AUTO_FREE char *end = describe_status(target->status);
	AUTO_FREE char *message = xasprintf("%s %s", target->program, end);

	if (!recorder->options->is_watched || target->status)
		record_tell(recorder->options, NULL, "%s", message);
	if (recorder->flight && status_is_crash(target->status))
		snapshots_demand(&recorder->snapshots, "crash", message,
				 recorder->request.starts_at_exec && !recorder->tasks.translates_ids
					 ? child
					 : NO_ID);
	return WIFEXITED(target->status) ? WEXITSTATUS(target->status)
					 : 128 + WTERMSIG(target->status);
}

/* Another signal ends the wait. */
static struct error *finish_snapshots(struct recorder *recorder)
{
	struct snapshots *snapshots = &recorder->snapshots;

	control_close(&snapshots->control);
	do
		snapshots_advance(snapshots, TIME_MAX);
	while (!snapshots_are_done(snapshots) &&
	       poll(&(struct pollfd){ recorder->signals, POLLIN }, 1, TICK_MS) >= 0 &&
	       !read_signals(recorder));
	record_tell(recorder->options, NULL,
		    "events: %" PRIu64 "; snapshots saved: %" PRIu64 ", passed over: %" PRIu64,
		    recorder->packer.events, snapshots->saved, snapshots->passed_over);
	return snapshots->failed ? error_new("snapshots that failed: %" PRIu64, snapshots->failed)
				 : NULL;
}

static void report_loss(const struct recorder *recorder)
{
	if (recorder->drain.gaps)
		record_tell(recorder->options, "warning",
			    "%" PRIu64 " events were lost; raise --buffer-size, or record less",
			    recorder->drain.lost);
	if (recorder->collector.gaps)
		record_tell(recorder->options, "warning",
			    "%s%" PRIu64 " of the programs' own events were lost; "
			    "raise WEFT_BUFFER, or set WEFT_FULL=wait",
			    recorder->collector.has_uncounted_gap ? "more than " : "",
			    recorder->collector.lost);
}

/* A mistaken glob fails the recording, as one of the kernel's does, if it @may_fail. */
static struct error *check_globs(const struct recorder *recorder, bool may_fail)
{
	const struct members *members = &recorder->collector.members;
	const char *chosen = recorder->switches.request.globs;

	if (!members->seen && recorder->switches.has_turned_on) {
		if (recorder->globs.all)
			record_tell(recorder->options, "warning", "no program emitted an event");
		return NULL;
	}
	struct error *error = own_globs_check(&recorder->globs, &members->classes);

	if (error && may_fail)
		return error;
	if (error)
		record_tell(recorder->options, "warning", "%s", error->message);
	else if (members->seen && *chosen && !own_globs_choose_any(chosen, &members->classes))
		record_tell(recorder->options, "warning",
			    "WEFT_EVENTS=%s chose none of the programs' own events", chosen);
	error_free(error);
	return NULL;
}

static struct error *record(struct recorder *recorder, int *status)
{
	const struct record_options *options = recorder->options;
	pid_t child = recorder->target.child;
	bool was_interrupted = false;
	char size[UNIT_TEXT_SIZE];

	TRY(start(recorder));
	TRY(error_prefix(record_until_stopped(recorder, &was_interrupted),
			 "recording stops, and what was written stays"));
	if (child && !recorder->target.child && !was_interrupted)
		*status = report_command(recorder, child);
	if (recorder->refusal && !recorder->collector.members.seen && child)
		return error_prefix(take_refusal(recorder),
				    "%s has no events of its own, so nothing was recorded",
				    recorder->target.program);
	/* The watcher counts the loss itself, and takes a status for the recorder's failure. */
	if (options->is_watched) {
		*status = 0;
		return check_globs(recorder, false);
	}
	report_loss(recorder);
	if (recorder->flight)
		return finish_snapshots(recorder);
	record_tell(options, NULL, "wrote %" PRIu64 " events, %s, to %s", recorder->packer.events,
		    format_bytes(size, recorder->packer.bytes), options->output);
	return NULL;
}

struct error *record_run(const struct record_options *options, int *status)
{
	AUTO_FREE struct recorder *recorder = xcalloc(1, sizeof(*recorder));

	recorder->options = options;
	*status = 0;
	struct error *error =
		take_signals(recorder) ?: recorder_set_up(recorder) ?: record(recorder, status);

	error = sink_close(recorder->sink, error);
	/* Only now, so that the trace is whole. The command's own failure says more. */
	if (!error && !options->is_watched)
		error = check_globs(recorder, !*status);
	recorder->flight = NULL;
	recorder_tear_down(recorder);
	read_signals(recorder);
	close(recorder->signals);
	sigprocmask(SIG_SETMASK, &recorder->original_mask, NULL);
	return error;
}
