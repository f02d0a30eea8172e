#include "live/inputs.h"

#include <signal.h>

#include "base/spool.h"
#include "export/staging.h"
#include "formats/relay/url.h"
#include "formats/scan.h"
#include "live/interrupt.h"
#include "live/parts.h"
#include "live/recorders.h"
#include "symbols/symbols.h"

bool is_ssh_url(const char *path)
{
	return take_prefix(&path, "ssh://");
}

const char *find_live_address(const char *const *paths, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (is_relay_url(paths[i]) || is_ssh_url(paths[i]))
			return paths[i];
	return NULL;
}

/* The first path that is neither an address nor a pipe, or NULL. */
static const char *find_file(const struct inputs_request *request)
{
	for (size_t i = 0; i < request->count; i++)
		if (!find_live_address(&request->paths[i], 1) && !is_pipe(request->paths[i]))
			return request->paths[i];
	return NULL;
}

static struct error *decide_if_live(struct live_inputs *live, bool *is_live)
{
	const struct inputs_request *request = &live->request;
	const char *file = find_file(request);
	bool must_follow =
		live->settings.is_local || find_live_address(request->paths, request->count);

	*is_live = must_follow;
	if (must_follow && file)
		return error_usage(
			"%s is not live, and cannot be merged with what is; keep that with --save DIR, and then name both%s",
			file,
			live->settings.is_local ? ". To trace a command, write --live -- COMMAND"
						: "");
	if (!must_follow && (file || !live->settings.follows_pipes))
		return NULL;
	for (size_t i = 0; i < request->count; i++)
		TRY(pipes_add(&live->pipes, request->paths[i]));
	if (live->pipes.count)
		TRY(pipes_probe(&live->pipes, must_follow || live->settings.keep_beside, is_live));
	if ((must_follow || live->settings.keep_beside) && !*is_live)
		return error_new(
			"a pipe can be followed only if it comes from weft record -o -, perf record -o - or trace_pipe");
	return NULL;
}

static struct error *create_feed(struct live_inputs *live, const char *path, struct feed **feed)
{
	if (is_relay_url(path))
		return relay_feed_create(path, &live->settings.relay, feed);
	vector_for_each(pipe, &live->pipes) {
		if (pipe->path != path)
			continue;
		pipe->options = &live->request.open;
		*feed = pipe_feed_create(pipe);
		*pipe = (struct live_pipe){ .descriptor = -1 };
		return NULL;
	}
	return ssh_feed_create(path, &live->settings.record, &live->request.open, feed);
}

typedef VECTOR(struct feed *) feed_list;

static struct error *create_feeds(struct live_inputs *live, feed_list *feeds)
{
	struct feed *feed;

	if (live->settings.is_local) {
		TRY(local_feed_create(&live->settings.record, &live->request.open, &feed));
		vector_push(feeds, feed);
	}
	for (size_t i = 0; i < live->request.count; i++) {
		TRY(create_feed(live, live->request.paths[i], &feed));
		vector_push(feeds, feed);
	}
	return NULL;
}

static struct error *create_parts_folder(struct live_inputs *live, const feed_list *feeds)
{
	const char *beside = live->settings.keep_beside;
	size_t length = strlen(beside);

	while (length > 1 && beside[length - 1] == '/')
		length--;
	char *folder = arena_printf(&live->arena, "%.*s.parts-XXXXXX", (int)length, beside);

	if (!mkdtemp(folder))
		return error_errno("%s", beside);
	live->parts_folder = folder;
	for (size_t i = 0; i < feeds->count; i++)
		feeds->items[i]->save_path = arena_printf(&live->arena, "%s/%zu", folder, i + 1);
	return NULL;
}

static struct error *align_new_trace(void *context, struct timeline *timeline, struct trace *trace)
{
	const struct live_inputs *live = context;
	struct source *source = trace->source->live->source;

	if (live->request.open.symbol_paths && !source->symbols)
		source->symbols = symbols_create(live->request.open.symbol_paths);
	return align_live_trace(timeline, trace, &live->request.align);
}

/* No thread may run yet: the local recorder is forked. */
static struct error *start_feeds(struct live_inputs *live, struct inputs *inputs)
{
	feed_list feeds = { 0 };
	struct error *error = create_feeds(live, &feeds);

	if (!error && live->settings.keep_beside)
		error = create_parts_folder(live, &feeds);
	error = error ?: feed_queue_create(&live->queue);
	if (!error) {
		interrupts_install(live->queue, live->parts_folder);
		live->request.open.pool = inputs->pool = pool_create(1);
	}
	vector_for_each(feed, &feeds) {
		if (error)
			(*feed)->destroy(*feed);
		else
			error = feed_queue_start(live->queue, *feed);
	}
	vector_free(&feeds);
	return error;
}

struct error *live_inputs_open(struct live_inputs *live, struct inputs *inputs,
			       const struct inputs_request *request,
			       const struct live_request *live_request)
{
	bool is_live = false;

	live->request = *request;
	live->settings = *live_request;
	TRY(decide_if_live(live, &is_live));
	if (!is_live) {
		live->request.open.pipes = live->pipes.items;
		live->request.open.pipe_count = live->pipes.count;
		return inputs_open(inputs, &live->request);
	}
	file_pool_init(&inputs->files);
	live->request.open.files = &inputs->files;
	TRY(list_symbol_paths(request, &live->symbol_paths, &live->request.open));
	TRY(start_feeds(live, inputs));
	inputs->timeline = live_timeline_create(
		live->queue, inputs->pool,
		&(struct live_options){ live_request->max_delay, align_new_trace, live });
	inputs->timeline->live->tell = live_request->tell;
	inputs->timeline->live->listener = live_request->listener;
	TRY(live_await_start(inputs->timeline->live));
	return vocabulary_create(inputs->timeline, request->map, &inputs->vocabulary);
}

void live_inputs_finish(struct live_inputs *live, struct inputs *inputs)
{
	if (!live->queue || live->queue->is_finishing)
		return;
	feed_queue_finish(live->queue);
	if (!live->parts_folder)
		interrupts_restore();
	if (!inputs->timeline || !inputs->timeline->live)
		return;
	live_update(inputs->timeline->live);
	parts_list(live, inputs->timeline->live);
}

void live_inputs_remove_parts(struct live_inputs *live)
{
	if (!live->parts_folder)
		return;
	remove_tree(live->parts_folder);
	live->parts_folder = NULL;
	if (interrupts_restore())
		raise(SIGPIPE);
}

void live_inputs_close(struct live_inputs *live)
{
	interrupts_restore();
	feed_queue_destroy(live->queue);
	pipes_free(&live->pipes);
	vector_free(&live->parts);
	vector_free(&live->names);
	vector_free(&live->symbol_paths);
	arena_free(&live->arena);
}
