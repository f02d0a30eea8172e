/*
 * Creates KernelShark's entries.
 *
 * KernelShark colours a CPU's graph by each entry's pid, up to the next entry. So a switch gets the
 * pid of the incoming thread, as it does in KernelShark's own scheduler plugin.
 */
#include <stdlib.h>

#include "plugin.h"

/* An event with a higher CPU number is treated as having no CPU. */
#define MAX_CPU 16383

struct plugin_loader {
	struct kshark_data_stream *stream;
	struct plugin_input *input;
	struct kshark_entry **entries;
	size_t count, capacity;
	int64_t time;
};

static struct plugin_row *find_row(struct plugin_input *input, size_t machine_index, int32_t cpu)
{
	struct plugin_machine *machine = &input->machines[machine_index];
	size_t index = cpu >= 0 && cpu <= MAX_CPU ? cpu + 1 : 0;

	if (index >= machine->row_count) {
		struct plugin_row *rows = reallocarray(machine->rows, index + 1, sizeof(*rows));

		if (!rows)
			return NULL;
		for (size_t i = machine->row_count; i <= index; i++)
			rows[i] = (struct plugin_row){ machine_index, (int32_t)i - 1 };
		machine->rows = rows;
		machine->row_count = index + 1;
	}
	return &machine->rows[index];
}

static bool set_name(char **name, const char *text)
{
	if (*name && !strcmp(*name, text))
		return true;
	free(*name);
	*name = strdup(text);
	return *name;
}

/* Returns false if there is no memory. */
static bool set_row_task(struct plugin_loader *loader, struct plugin_row *row,
			 const struct plugin_task *identity)
{
	if (row->task && task_is(row->task, identity))
		return true;
	row->task = tasks_find_or_add(&loader->input->tasks, identity);
	row->comm = NULL;
	return row->task && kshark_hash_id_add(loader->stream->tasks, row->task->pid) >= 0;
}

/* These two give a negative number if there is no memory. */
static int32_t own_pid(struct plugin_loader *loader, struct plugin_row *row,
		       const struct weft_event *event)
{
	struct plugin_task identity = thread_identity(row->machine, weft_event_tid(event));
	const char *comm = weft_event_comm(event);

	if (identity.tid == WEFT_NO_ID) {
		identity.vm = weft_event_vm(event);
		identity.vcpu = weft_event_vcpu(event);
		if (!comm || identity.vcpu == WEFT_NO_ID)
			return UNKNOWN_PID;
	}
	if (!identity.tid || identity.vm == WEFT_XEN_IDLE) {
		if (comm && comm != row->idle_comm && !set_name(&row->idle_name, comm))
			return -ENOMEM;
		row->idle_comm = comm;
		return IDLE_PID;
	}
	if (!set_row_task(loader, row, &identity) ||
	    (comm && comm != row->comm && !set_name(&row->task->name, comm)))
		return -ENOMEM;
	row->comm = comm;
	return row->task->pid;
}

static int32_t next_pid(struct plugin_loader *loader, struct plugin_row *row,
			const struct weft_event *event)
{
	struct plugin_task identity = thread_identity(row->machine, weft_event_next_tid(event));

	if (!identity.tid)
		return IDLE_PID;
	if (!set_row_task(loader, row, &identity))
		return -ENOMEM;
	/* The incoming thread may have no event of its own to name it. */
	row->task->name = row->task->name ?: weft_event_text(event, "next_comm");
	return row->task->pid;
}

static bool set_pid(struct plugin_loader *loader, struct plugin_row *row,
		    const struct weft_event *event, struct kshark_entry *entry)
{
	/* Nobody knows who ran during a gap. This ends the bar. */
	if (entry->event_id == KS_EVENT_OVERFLOW) {
		entry->pid = KS_FILTERED_BIN;
		return true;
	}
	entry->pid = own_pid(loader, row, event);
	if (entry->pid >= 0 && weft_event_next_tid(event) != WEFT_NO_ID) {
		loader->input->types[entry->event_id].is_switch = true;
		entry->pid = next_pid(loader, row, event);
		entry->visible &= ~KS_PLUGIN_UNTOUCHED_MASK;
	} else if (entry->pid == IDLE_PID) {
		entry->visible &= ~KS_PLUGIN_UNTOUCHED_MASK;
	}
	if (entry->pid == IDLE_PID || entry->pid == UNKNOWN_PID)
		return kshark_hash_id_add(loader->stream->tasks, entry->pid) >= 0;
	return entry->pid >= 0;
}

/* KernelShark frees the entries one by one, so they cannot come from one block. */
static struct kshark_entry *new_entry(struct plugin_loader *loader)
{
	if (loader->count == loader->capacity) {
		size_t capacity = loader->capacity ? 2 * loader->capacity : 1024;
		void *entries = reallocarray(loader->entries, capacity, sizeof(*loader->entries));

		if (!entries)
			return NULL;
		loader->entries = entries;
		loader->capacity = capacity;
	}
	return loader->entries[loader->count++] = malloc(sizeof(struct kshark_entry));
}

/* Until move_to_rows(), entry.cpu is the real CPU, and stream_id has the machine's index added. */
static bool add_entry(struct plugin_loader *loader, const struct weft_event *event,
		      struct class_info use)
{
	struct plugin_row *row = find_row(loader->input, use.machine, weft_event_cpu(event));
	struct kshark_entry *entry = row ? new_entry(loader) : NULL;
	int64_t time = weft_event_time(event);

	if (!entry)
		return false;
	/* KernelShark bisects the entries, so a late event cannot keep its time. */
	loader->time = time > loader->time ? time : loader->time;
	*entry = (struct kshark_entry){ .visible = 0xff,
					.stream_id = loader->stream->stream_id + use.machine,
					.event_id = use.event_id,
					.cpu = (int16_t)row->cpu,
					.offset = (int64_t)weft_event_locator(event),
					.ts = loader->time };
	if (row->last)
		row->last->next = entry;
	row->last = entry;
	return set_pid(loader, row, event, entry);
}

static int read_events(struct plugin_loader *loader)
{
	struct weft_cursor *cursor;
	struct weft_error *error = weft_cursor_open(loader->input->timeline, NULL, &cursor);
	const struct weft_event *event;

	if (error) {
		weft_error_free(error);
		return -EINVAL;
	}
	while ((event = weft_cursor_next(cursor))) {
		struct class_info use =
			loader->input->classes[weft_class_index(weft_event_class(event))];

		if (use.is_shown && !add_entry(loader, event, use))
			break;
	}
	weft_cursor_close(cursor);
	return event ? -ENOMEM : 0;
}

static void forget_last_load(struct plugin_input *input)
{
	for (size_t i = 0; i < input->machine_count; i++)
		for (size_t j = 0; j < input->machines[i].row_count; j++) {
			struct plugin_row *row = &input->machines[i].rows[j];

			*row = (struct plugin_row){ row->machine, row->cpu, row->idle_name };
		}
}

static void number_row(struct kshark_data_stream *stream, struct plugin_row *row)
{
	row->number = (int16_t)stream->n_cpus++;
	stream_input(stream)->rows[row->number] = row;
	if (!row->last)
		kshark_hash_id_add(stream->idle_cpus, row->number);
}

/* Numbers each machine's CPUs in turn, followed by its row for events that name no CPU. */
static int number_rows(struct kshark_data_stream *stream, struct plugin_input *input)
{
	size_t count = 1;

	for (size_t i = 0; i < input->machine_count; i++)
		count += input->machines[i].row_count;
	if (count > INT16_MAX) {
		print_message("the trace has more than 32,767 CPUs, which is KernelShark's limit");
		return -E2BIG;
	}
	input->rows = calloc(count, sizeof(*input->rows));
	if (!input->rows)
		return -ENOMEM;
	for (size_t i = 0; i < input->machine_count; i++) {
		struct plugin_machine *machine = &input->machines[i];

		for (size_t j = 1; j < machine->row_count; j++)
			number_row(stream, &machine->rows[j]);
		if (machine->row_count && machine->rows[0].last)
			number_row(stream, &machine->rows[0]);
	}
	return 0;
}

static void move_to_rows(const struct plugin_loader *loader)
{
	const struct plugin_input *input = loader->input;
	int16_t stream_id = loader->stream->stream_id;

	/* Usually each row's number is its CPU's, which saves a pass over all the entries. */
	if (!loader->count || (input->machine_count == 1 && !input->machines->rows[0].last))
		return;
	for (size_t i = 0; i < loader->count; i++) {
		struct kshark_entry *entry = loader->entries[i];
		const struct plugin_machine *machine =
			&input->machines[(uint16_t)(entry->stream_id - stream_id)];

		entry->cpu = machine->rows[entry->cpu + 1].number;
		entry->stream_id = stream_id;
	}
}

/* An input plugin must itself apply the clock offset, the other plugins and the filters. */
static void process_entries(const struct plugin_loader *loader, struct kshark_context *context)
{
	struct kshark_data_stream *stream = loader->stream;

	if (!stream->calib && !stream->event_handlers &&
	    !kshark_filter_is_set(context, stream->stream_id))
		return;
	for (size_t i = 0; i < loader->count; i++) {
		/* The "record" that other plugins get, and hand back, is the entry itself. */
		kshark_postprocess_entry(stream, loader->entries[i], loader->entries[i]);
		kshark_apply_filters(context, stream, loader->entries[i]);
	}
}

ssize_t load_entries(struct kshark_data_stream *stream, struct kshark_context *context,
		     struct kshark_entry ***entries)
{
	struct plugin_input *input = stream_input(stream);
	struct plugin_loader loader = { stream, input, .time = INT64_MIN };

	forget_last_load(input);
	kshark_hash_id_clear(stream->idle_cpus);
	free(input->rows);
	input->rows = NULL;
	stream->n_cpus = 0;
	int error = read_events(&loader) ?: number_rows(stream, input);

	input_show_warnings(input);
	if (error) {
		while (loader.count)
			free(loader.entries[--loader.count]);
		free(loader.entries);
		return error;
	}
	move_to_rows(&loader);
	process_entries(&loader, context);
	*entries = loader.entries;
	return (ssize_t)loader.count;
}
