/* --live runs the recorder in a child process, since it blocks signals and forks. */
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "live/producer.h"
#include "live/recorders.h"

static _Noreturn void run_recorder(struct producer *producer, struct record_options options)
{
	int status;
	char go;

	producer_close_ends(producer->ours);
	/* The recorder must end with its parent even if it no longer reads the lifeline pipe. */
	prctl(PR_SET_PDEATHSIG, SIGTERM);
	if (read(producer->theirs[PRODUCER_LIFELINE], &go, 1) != 1)
		_exit(0);
	options.output = "-";
	options.is_watched = true;
	options.lifeline = producer->theirs[PRODUCER_LIFELINE];
	options.pipe = producer->theirs[PRODUCER_EVENTS];
	options.messages = producer->theirs[PRODUCER_MESSAGES];
	struct error *error = record_run(&options, &status);

	if (error)
		record_message(&options, NULL, "%s", error->message);
	_exit(!error ? 0 : error->kind == ERROR_USAGE ? 2 : 1);
}

static struct error *run(struct feed *feed)
{
	struct producer *producer = container_of(feed, struct producer, feed);

	/* The other end is still open here too, so this cannot raise SIGPIPE. */
	if (!write_all(producer->ours[PRODUCER_LIFELINE], "", 1))
		return error_errno("cannot start the recorder");
	return producer_follow(producer);
}

static void destroy(struct feed *feed)
{
	struct producer *producer = container_of(feed, struct producer, feed);

	producer_free(producer);
	free(producer);
}

struct error *local_feed_create(const struct record_options *options,
				const struct open_options *open, struct feed **feed)
{
	struct producer *producer = xmalloc(sizeof(*producer));

	*producer = (struct producer){ { run, destroy, "live" }, open };
	struct error *error = producer_open_pipes(producer);

	if (!error && (producer->child = fork()) < 0)
		error = error_errno("cannot start the recorder");
	if (error) {
		destroy(&producer->feed);
		return error;
	}
	if (!producer->child)
		run_recorder(producer, *options);
	*feed = &producer->feed;
	return NULL;
}
