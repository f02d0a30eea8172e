#include "record/kernel/function_graph.h"

#include <fcntl.h>
#include <kbuffer.h>
#include <tracefs.h>
#include <unistd.h>

#define TRACER "function_graph"
/* The kernel has one of these for all instances. */
#define FUNCTIONS "set_graph_function"

struct error *call_graph_declare(struct call_graph *graph, struct catalog *catalog)
{
	TRY(catalog_check_tracefs());
	if (!tracefs_file_exists(NULL, FUNCTIONS))
		return error_new(
			"--function-graph needs a kernel with CONFIG_FUNCTION_GRAPH_TRACER");
	TRY(catalog_declare(catalog, "ftrace", "funcgraph_entry", &graph->entry));
	return catalog_declare(catalog, "ftrace", "funcgraph_exit", &graph->exit);
}

static bool file_has(struct tracefs_instance *instance, const char *file, const char *text)
{
	AUTO_FREE char *contents = tracefs_instance_file_read(instance, file, NULL);

	return contents && strstr(contents, text);
}

static struct error *write_setting(struct call_graph *graph, const char *file, const char *value)
{
	return tracefs_instance_file_write(graph->instance, file, value) < 0
		       ? error_errno("--function-graph: cannot set %s to %s", file, value)
		       : NULL;
}

static bool is_main_instance_idle(void)
{
	return file_has(NULL, "current_tracer", "nop") && file_has(NULL, "events/enable", "0");
}

/* Removes the instance, and undoes what its owner set outside it. */
static void remove_instance(struct tracefs_instance *own)
{
	if (!file_has(own, "available_tracers", TRACER)) {
		tracefs_instance_file_write(NULL, "current_tracer", "nop");
		tracefs_instance_file_clear(NULL, "set_ftrace_pid");
		tracefs_instance_file_write(NULL, "options/function-fork", "0");
		tracefs_instance_file_write(NULL, "trace_clock", "local");
		tracefs_instance_file_write(NULL, "tracing_on", "1");
	}
	tracefs_instance_destroy(own);
	tracefs_instance_free(own);
	tracefs_instance_file_clear(NULL, FUNCTIONS);
}

/* If the main instance must be used, ours still exists, to record which process is using that. */
static struct error *claim_instance(struct call_graph *graph)
{
	AUTO_FREE char *name = host_recorder_name();

	if (!file_has(NULL, FUNCTIONS, "all functions enabled"))
		return error_new("--function-graph: another tracer is using %s/" FUNCTIONS,
				 tracefs_tracing_dir());
	struct tracefs_instance *own = tracefs_instance_create(name);

	if (!own)
		return error_errno("--function-graph: run as root, to make an instance of ftrace");
	if (file_has(own, "available_tracers", TRACER)) {
		graph->instance = own;
	} else if (!is_main_instance_idle()) {
		tracefs_instance_destroy(own);
		tracefs_instance_free(own);
		return error_new(
			"--function-graph: this kernel has that tracer only in ftrace's main "
			"instance, which is in use; trace-cmd reset frees it");
	}
	graph->own = own;
	return NULL;
}

static struct error *choose_functions(const char *list)
{
	AUTO_FREE char *copy = xstrdup(list);

	for (char *rest = copy; rest;) {
		const char *name = strsep(&rest, ",");
		AUTO_FREE char *line = xasprintf("%s\n", name);

		if (!*name || tracefs_instance_file_append(NULL, FUNCTIONS, line) < 0)
			return error_new("--function-graph: \"%s\" is not in "
					 "%s/available_filter_functions",
					 name, tracefs_tracing_dir());
	}
	return NULL;
}

static struct error *choose_threads(struct call_graph *graph, const id_list *tids)
{
	AUTO_BUFFER list = { 0 };

	if (!tids->count || tids->items[0] == NO_ID)
		return NULL;
	if (host_pid_namespace(getpid()))
		return error_new(
			"--function-graph cannot choose threads from within a PID namespace");
	vector_for_each(tid, tids)
		buffer_printf(&list, "%d ", *tid);
	TRY(write_setting(graph, "options/function-fork", "1"));
	return write_setting(graph, "set_ftrace_pid", buffer_text(&list));
}

static struct error *open_buffer(struct call_graph *graph, int32_t cpu)
{
	AUTO_FREE char *file = xasprintf("per_cpu/cpu%d/trace_pipe_raw", cpu);
	int descriptor = tracefs_instance_file_open(graph->instance, file,
						    O_RDONLY | O_NONBLOCK | O_CLOEXEC);

	if (descriptor < 0)
		return error_errno("--function-graph: %s", file);
	struct kbuffer *parser =
		kbuffer_alloc(sizeof(long) == 8 ? KBUFFER_LSIZE_8 : KBUFFER_LSIZE_4,
			      HOST_IS_BIG_ENDIAN ? KBUFFER_ENDIAN_BIG : KBUFFER_ENDIAN_LITTLE);

	vector_push(&graph->buffers,
		    (struct graph_buffer){ cpu, descriptor, parser, xmalloc(getpagesize()),
					   .last_time = clock_now(CLOCK_MONOTONIC) });
	return NULL;
}

struct error *call_graph_open(struct call_graph *graph, const string_list *functions,
			      const struct rings_request *request, size_t size)
{
	AUTO_FREE char *kilobytes = xasprintf("%zu", max(size >> 10, (size_t)8));

	TRY(claim_instance(graph));
	TRY(write_setting(graph, "tracing_on", "0"));
	TRY(write_setting(graph, "trace_clock", "mono"));
	TRY(write_setting(graph, "buffer_size_kb", kilobytes));
	vector_for_each(list, functions)
		TRY(choose_functions(*list));
	TRY(choose_threads(graph, &request->tids));
	TRY(write_setting(graph, "current_tracer", TRACER));
	vector_for_each(cpu, &request->cpus)
		TRY(open_buffer(graph, *cpu));
	return NULL;
}

void call_graph_enable(struct call_graph *graph, bool enable)
{
	if (graph->own)
		error_free(write_setting(graph, "tracing_on", enable ? "1" : "0"));
}

static bool read_page(struct graph_buffer *buffer, struct drain *drain, uint32_t pair)
{
	if (read(buffer->descriptor, buffer->page, getpagesize()) <= 0 ||
	    kbuffer_load_subbuffer(buffer->parser, buffer->page))
		return false;
	int missed = kbuffer_missed_events(buffer->parser);

	buffer->next = kbuffer_read_event(buffer->parser, NULL);
	if (missed)
		drain_add_loss(drain, pair, buffer->cpu, buffer->last_time,
			       (int64_t)kbuffer_timestamp(buffer->parser), max(missed, 0));
	return true;
}

void call_graph_drain(struct call_graph *graph, struct graph_buffer *buffer, struct drain *drain,
		      uint32_t pair, int64_t until)
{
	while (buffer->next || read_page(buffer, drain, pair)) {
		int64_t time = (int64_t)kbuffer_timestamp(buffer->parser);

		if (!buffer->next)
			continue;
		if (time > until)
			return;
		uint16_t id = load16(buffer->next, false);
		const struct chosen_event *kind =
			id == graph->entry.tracepoint->id ? &graph->entry : &graph->exit;
		struct event event = { time,	     kind->class,
				       buffer->next, kbuffer_event_size(buffer->parser),
				       buffer->cpu,  .pid = NO_ID };

		event.tid = (int32_t)field_integer(&kind->tracepoint->pid, event_view(&event));
		if (id == kind->tracepoint->id)
			drain_add_event(drain, pair, &event);
		buffer->last_time = time;
		buffer->next = kbuffer_next_event(buffer->parser, NULL);
	}
}

void call_graph_close(struct call_graph *graph)
{
	vector_for_each(buffer, &graph->buffers) {
		close(buffer->descriptor);
		kbuffer_free(buffer->parser);
		free(buffer->page);
	}
	vector_free(&graph->buffers);
	if (graph->own)
		remove_instance(graph->own);
}

static int remove_if_stale(const char *name, void *unused)
{
	struct tracefs_instance *stale =
		host_name_is_stale(name) ? tracefs_instance_alloc(NULL, name) : NULL;

	if (stale)
		remove_instance(stale);
	return 0;
}

void call_graph_remove_stale(void)
{
	if (tracefs_tracing_dir())
		tracefs_instances_walk(remove_if_stale, NULL);
}
