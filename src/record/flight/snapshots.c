#include "record/flight/snapshots.h"

#include <errno.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "record/common/host.h"

#define DEFAULT_AFTER (200 * NS_PER_MS)
#define DEFAULT_MIN_INTERVAL (10 * NS_PER_SECOND)
#define DEFAULT_KEEP 10

static int64_t given_or(int64_t given, int64_t otherwise)
{
	return given < 0 ? otherwise : given;
}

static int64_t severity(const struct trigger *trigger)
{
	return trigger->end - trigger->begin;
}

struct error *snapshots_open(struct snapshots *snapshots)
{
	const struct record_options *options = snapshots->options;
	AUTO_FREE char *inside = xasprintf("%s/.", options->output);

	if ((mkdir(options->output, 0777) && errno != EEXIST) || eaccess(inside, W_OK) ||
	    !(snapshots->folder = realpath(options->output, NULL)))
		return error_errno("cannot write snapshots to %s", options->output);
	snapshots->next_scheduled =
		add_saturating(clock_now(CLOCK_MONOTONIC), given_or(options->every, TIME_MAX));
	return control_open(&snapshots->control, options->output);
}

static void finish_snapshot(struct snapshot *snapshot, bool is_saved, const char *answer)
{
	vector_for_each(client, &snapshot->clients)
		control_answer(*client, is_saved, answer);
	vector_free(&snapshot->clients);
	free((char *)snapshot->trigger.reason);
	free(snapshot->path);
	*snapshot = (struct snapshot){ 0 };
}

void snapshots_free(struct snapshots *snapshots)
{
	finish_snapshot(&snapshots->pending, false, "the recorder has ended");
	finish_snapshot(&snapshots->writing, false, "the recorder has ended");
	control_close(&snapshots->control);
	vector_free(&snapshots->hooks);
	free(snapshots->folder);
}

static void add_trigger(struct snapshots *snapshots, const char *label,
			const struct trigger *trigger, bool is_demand)
{
	struct snapshot *pending = &snapshots->pending;
	bool is_new = !pending->trigger.reason;
	bool is_held_back = !pending->is_demanded && pending->due < snapshots->quiet_until;
	int64_t due =
		add_saturating(trigger->end, given_or(snapshots->options->after, DEFAULT_AFTER));

	if (is_demand && !pending->is_demanded) {
		pending->is_demanded = true;
		pending->due = due;
		snprintf(pending->label, sizeof(pending->label), "%s", label);
	}
	if (!is_new && severity(trigger) <= severity(&pending->trigger))
		return;
	if (is_new || is_held_back)
		pending->position = snapshots->flight->head;
	if (!pending->is_demanded)
		snprintf(pending->label, sizeof(pending->label), "%s", label);
	free((char *)pending->trigger.reason);
	pending->trigger = *trigger;
	pending->trigger.reason = xstrdup(trigger->reason);
	pending->due = max(pending->due, due);
}

void snapshots_offer(void *context, const char *label, const struct trigger *trigger, int32_t pid,
		     bool is_repeat)
{
	struct snapshots *snapshots = context;

	/* An interval gets one snapshot, which has its end too if that comes in time. */
	if (is_repeat && (!snapshots->pending.trigger.reason ||
			  snapshots->pending.trigger.begin != trigger->begin))
		return;
	/* Ignore our own processes, or writing one snapshot could trigger the next. */
	if (pid <= 0 || (pid != getpid() && pid != snapshots->last_writer))
		add_trigger(snapshots, label, trigger, false);
}

void snapshots_demand(struct snapshots *snapshots, const char *label, const char *reason,
		      int32_t tid)
{
	int64_t now = clock_now(CLOCK_MONOTONIC);

	add_trigger(snapshots, label, &(struct trigger){ reason, now, now, tid }, true);
}

void snapshots_serve(struct snapshots *snapshots)
{
	char label[LABEL_SIZE];
	int client = control_accept(&snapshots->control, label);

	if (client < 0)
		return;
	snapshots_demand(snapshots, label, "weft snapshot asked for it", NO_ID);
	vector_push(&snapshots->pending.clients, client);
}

static _Noreturn void write_snapshot(struct snapshots *snapshots, const struct snapshot *snapshot)
{
	const struct record_options *options = snapshots->options;
	struct source *source = snapshots->packer->trace.timeline->sources.items[0];

	source->trigger = &snapshot->trigger;
	source->recorded_until = snapshots->flight->latest;
	source_note(source, NOTE_INFO, "a snapshot: %s", snapshot->trigger.reason);
	/* The date may have been set since the start. */
	source->clock.date_offset = clock_now(CLOCK_REALTIME) - clock_now(CLOCK_MONOTONIC);
	struct error *error =
		snapshot_dir_save(snapshots->folder, basename(snapshot->path), snapshots->packer,
				  snapshots->journal, snapshots->flight);
	bool is_saved = !error;

	if (is_saved && options->keep)
		error = snapshot_dir_trim(snapshots->folder, given_or(options->keep, DEFAULT_KEEP));
	if (error)
		options->tell("warning", error->message);
	_exit(!is_saved);
}

/* "20260301T123001.500Z-exits", so that names sort by time. */
static char *name_snapshot(const struct snapshots *snapshots, const char *label)
{
	int64_t now = clock_now(CLOCK_REALTIME);
	char date[UNIT_TEXT_SIZE];
	struct tm parts;

	strftime(date, sizeof(date), "%Y%m%dT%H%M%S",
		 gmtime_r(&(time_t){ now / NS_PER_SECOND }, &parts));
	return xasprintf("%s/%s.%03dZ-%s", snapshots->folder, date,
			 (int)(now % NS_PER_SECOND / NS_PER_MS), label);
}

static void fail_snapshot(struct snapshots *snapshots, const char *cause)
{
	record_message(snapshots->options, "warning", "no snapshot was saved for \"%s\": %s",
		       snapshots->writing.trigger.reason, cause);
	snapshots->failed++;
	finish_snapshot(&snapshots->writing, false,
			"the recorder could not save it; see its messages");
}

static void start_snapshot(struct snapshots *snapshots, int64_t time)
{
	struct snapshot *snapshot = &snapshots->writing;

	*snapshot = snapshots->pending;
	snapshots->pending = (struct snapshot){ 0 };
	snapshots->worst = max(snapshots->worst, severity(&snapshot->trigger));
	if (severity(&snapshot->trigger) || !snapshot->is_demanded)
		snapshots->quiet_until = add_saturating(
			time, given_or(snapshots->options->min_interval, DEFAULT_MIN_INTERVAL));
	snapshot->path = name_snapshot(snapshots, snapshot->label);
	snapshots->last_writer = snapshot->writer = fork();
	if (!snapshot->writer)
		write_snapshot(snapshots, snapshot);
	if (snapshot->writer < 0)
		fail_snapshot(snapshots, strerror(errno));
}

static void run_hook(struct snapshots *snapshots, char *path)
{
	char *words[] = { (char *)snapshots->options->exec, path, NULL };
	posix_spawnattr_t attributes;
	pid_t hook;

	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, snapshots->mask);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
	int cause = posix_spawnp(&hook, words[0], NULL, &attributes, words, environ);

	posix_spawnattr_destroy(&attributes);
	if (cause)
		record_message(snapshots->options, "warning", "cannot run %s: %s", words[0],
			       strerror(cause));
	else
		vector_push(&snapshots->hooks, hook);
}

static void collect_writer(struct snapshots *snapshots)
{
	struct snapshot *snapshot = &snapshots->writing;
	int status;

	if (!snapshot->writer || waitpid(snapshot->writer, &status, WNOHANG) <= 0)
		return;
	if (status) {
		AUTO_FREE char *end = describe_status(status);
		AUTO_FREE char *cause = xasprintf("its writer %s", end);

		fail_snapshot(snapshots, cause);
	} else if (access(snapshot->path, F_OK)) {
		snapshots->passed_over++;
		finish_snapshot(snapshot, false, "--keep 1 holds a worse snapshot already");
	} else {
		snapshots->saved++;
		record_message(snapshots->options, NULL, "saved %s: %s", snapshot->path,
			       snapshot->trigger.reason);
		if (snapshots->options->exec)
			run_hook(snapshots, snapshot->path);
		finish_snapshot(snapshot, true, snapshot->path);
	}
}

static void collect_hooks(struct snapshots *snapshots)
{
	for (size_t i = snapshots->hooks.count; i--;) {
		int status = 0;

		if (!waitpid(snapshots->hooks.items[i], &status, WNOHANG))
			continue;
		AUTO_FREE char *end = describe_status(status);

		if (status)
			record_message(snapshots->options, "warning", "%s %s",
				       snapshots->options->exec, end);
		snapshots->hooks.items[i] = snapshots->hooks.items[--snapshots->hooks.count];
	}
}

/* A pending snapshot waits only until half of the buffer has been written since its trigger. */
static void consider_pending(struct snapshots *snapshots, int64_t time)
{
	struct snapshot *pending = &snapshots->pending;
	const struct flight_buffer *flight = snapshots->flight;
	bool is_nearly_overwritten = flight->head - pending->position > flight->size / 2;
	bool is_held_back = !pending->is_demanded && time < snapshots->quiet_until;

	if (is_nearly_overwritten && is_held_back &&
	    severity(&pending->trigger) <= snapshots->worst) {
		snapshots->passed_over++;
		finish_snapshot(pending, false, "");
	} else if (is_nearly_overwritten || (time >= pending->due && !is_held_back)) {
		start_snapshot(snapshots, time);
	}
}

void snapshots_advance(struct snapshots *snapshots, int64_t time)
{
	collect_writer(snapshots);
	collect_hooks(snapshots);
	if (time >= snapshots->next_scheduled && time != TIME_MAX) {
		snapshots->next_scheduled = add_saturating(time, snapshots->options->every);
		snapshots_demand(snapshots, "schedule", "--snapshot-every asked for it", NO_ID);
	}
	if (snapshots->pending.trigger.reason && !snapshots->writing.writer)
		consider_pending(snapshots, time);
}

bool snapshots_are_done(const struct snapshots *snapshots)
{
	return !snapshots->pending.trigger.reason && !snapshots->writing.writer &&
	       !snapshots->hooks.count;
}
