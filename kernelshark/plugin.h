/*
 * A KernelShark input plugin for every trace that libweft reads.
 *
 * Only KernelShark's own entry is kept for each event. Its offset is the event's locator, through
 * which the fields are fetched when a row is shown.
 */
#pragma once

#include <libkshark.h>
#include <weft/weft.h>

#define FORMAT_NAME "weft"

/* KernelShark draws no bar for this pid, so every CPU's idle thread has it. */
#define IDLE_PID 0
#define UNKNOWN_PID INT32_MAX

/* A thread or a vCPU. Its pid is unique in the stream, which may hold several machines. */
struct plugin_task {
	size_t machine;
	int32_t tid, vm, vcpu; /* The last two only if there is no tid. */
	int32_t pid;
	char *name; /* Its latest name, or NULL. */
};

struct plugin_tasks {
	void *by_identity, *by_pid; /* Trees of tsearch(3). */
	int32_t spare_pids_used;
};

/* One CPU's row in KernelShark's graph. */
struct plugin_row {
	size_t machine;
	int32_t cpu; /* WEFT_NO_ID for the row of the events that name none. */
	char *idle_name;
	/* While loading: the last event's thread, and the last entry. */
	struct plugin_task *task;
	const char *comm, *idle_comm;
	struct kshark_entry *last;
	int16_t number; /* The CPU number that KernelShark sees. */
};

struct plugin_machine {
	const struct weft_source *source; /* The machine's first source. */
	size_t row_count;
	struct plugin_row *rows; /* By CPU + 1. */
};

/* The classes of one name. Its index is KernelShark's event id. */
struct event_type {
	const struct weft_class *class;
	bool is_switch;
};

/* What the plugin knows of a class. */
struct class_info {
	bool is_shown; /* It comes from this stream's file, not from the first stream's. */
	int16_t event_id;
	int16_t machine;
};

/* One stream's state. */
struct plugin_input {
	struct weft_timeline *timeline;
	size_t own_path; /* Which of the timeline's paths is the stream's. */
	size_t warnings_shown;
	struct class_info *classes; /* By class index. */
	struct event_type *types;
	size_t type_count;
	struct plugin_machine *machines;
	size_t machine_count;
	struct plugin_row **rows; /* By number. */
	struct plugin_tasks tasks;
};

static inline struct plugin_input *stream_input(const struct kshark_data_stream *stream)
{
	return ((struct kshark_generic_stream_interface *)stream->interface)->handle;
}

/* open.c. An int result is 0 or a negative errno, as KernelShark expects. */
bool input_is_trace(const char *file);
int input_open(struct kshark_data_stream *stream, struct plugin_input *input);
void input_close(struct plugin_input *input);
/* Writes the warnings that are new. */
void input_show_warnings(struct plugin_input *input);
/* "weft: MESSAGE" on standard error. */
void print_message(const char *message);

/* load.c */
ssize_t load_entries(struct kshark_data_stream *stream, struct kshark_context *context,
		     struct kshark_entry ***entries);

/* tasks.c. Each gives NULL if there is no such task, or no memory. */
struct plugin_task *tasks_find(const struct plugin_tasks *tasks,
			       const struct plugin_task *identity);
struct plugin_task *tasks_find_or_add(struct plugin_tasks *tasks,
				      const struct plugin_task *identity);
struct plugin_task *tasks_find_pid(const struct plugin_tasks *tasks, int32_t pid);
void tasks_free(struct plugin_tasks *tasks);

static inline struct plugin_task thread_identity(size_t machine, int32_t tid)
{
	return (struct plugin_task){ machine, tid, WEFT_NO_ID, WEFT_NO_ID };
}

static inline bool task_is(const struct plugin_task *task, const struct plugin_task *identity)
{
	return task->machine == identity->machine && task->tid == identity->tid &&
	       task->vm == identity->vm && task->vcpu == identity->vcpu;
}

/* The four symbols that KernelShark looks up. */
const char *KSHARK_INPUT_FORMAT(void);
bool KSHARK_INPUT_CHECK(const char *file);
int KSHARK_INPUT_INITIALIZER(struct kshark_data_stream *stream);
int KSHARK_INPUT_DEINITIALIZER(struct kshark_data_stream *stream);
