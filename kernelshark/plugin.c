/*
 * The functions that KernelShark calls.
 *
 * KernelShark also asks about dummy entries, in which only the pid or the event id is set. Those
 * have KS_PLUGIN_UNTOUCHED_MASK. The plugin clears that bit for a switch, whose pid is the incoming
 * thread's, and for an idle thread, whose pid is shared by all CPUs.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "plugin.h"

static bool has_replaced_pid(const struct kshark_entry *entry)
{
	return !(entry->visible & KS_PLUGIN_UNTOUCHED_MASK);
}

static const struct event_type *find_type(const struct plugin_input *input, int event_id)
{
	return event_id >= 0 && (size_t)event_id < input->type_count ? &input->types[event_id]
								     : NULL;
}

static const struct plugin_row *find_row(struct kshark_data_stream *stream,
					 const struct kshark_entry *entry)
{
	return entry->cpu >= 0 && entry->cpu < stream->n_cpus
		       ? stream_input(stream)->rows[entry->cpu]
		       : NULL;
}

/* KernelShark searches on several threads. Call unlock_event() even if this returns NULL. */
static const struct weft_event *lock_and_fetch_event(struct kshark_data_stream *stream,
						     const struct kshark_entry *entry)
{
	pthread_mutex_lock(&stream->input_mutex);
	return weft_timeline_fetch(stream_input(stream)->timeline, entry->offset);
}

static void unlock_event(struct kshark_data_stream *stream)
{
	pthread_mutex_unlock(&stream->input_mutex);
}

/* For a switch, returns the pid of the outgoing thread. */
static int get_pid(struct kshark_data_stream *stream, const struct kshark_entry *entry)
{
	const struct plugin_input *input = stream_input(stream);

	if (!has_replaced_pid(entry))
		return entry->pid;
	const struct event_type *type = find_type(input, entry->event_id);
	const struct plugin_row *row = find_row(stream, entry);

	if (!type || !type->is_switch || !row)
		return entry->pid;
	const struct weft_event *event = lock_and_fetch_event(stream, entry);
	bool is_switch = event && weft_event_next_tid(event) != WEFT_NO_ID;
	struct plugin_task identity =
		thread_identity(row->machine, is_switch ? weft_event_tid(event) : 0);

	unlock_event(stream);
	if (!identity.tid)
		return is_switch ? IDLE_PID : entry->pid;
	const struct plugin_task *task = tasks_find(&input->tasks, &identity);

	return task ? task->pid : UNKNOWN_PID;
}

static char *get_task(struct kshark_data_stream *stream, const struct kshark_entry *entry)
{
	int pid = get_pid(stream, entry);
	const struct plugin_task *task = tasks_find_pid(&stream_input(stream)->tasks, pid);
	const struct plugin_row *row = has_replaced_pid(entry) ? find_row(stream, entry) : NULL;

	if (pid == IDLE_PID)
		return strdup(row && row->idle_name ? row->idle_name : "<idle>");
	return strdup(!task ? "<unknown>" : task->name ?: "<...>");
}

static int get_event_id(struct kshark_data_stream *stream, const struct kshark_entry *entry)
{
	return entry->event_id;
}

static char *get_event_name(struct kshark_data_stream *stream, const struct kshark_entry *entry)
{
	const struct event_type *type = find_type(stream_input(stream), entry->event_id);

	if (entry->event_id == KS_EVENT_OVERFLOW)
		return strdup("missed_events");
	return type ? strdup(weft_class_name(type->class)) : NULL;
}

static char *get_info(struct kshark_data_stream *stream, const struct kshark_entry *entry)
{
	const struct weft_event *event = lock_and_fetch_event(stream, entry);
	char *info = event ? weft_event_payload_text(event)
			   : strdup("<the event can no longer be read>");

	unlock_event(stream);
	return info;
}

/* Says what the row's number stands for, where that is not simply the CPU. */
static char *aux_info(struct kshark_data_stream *stream, const struct kshark_entry *entry)
{
	const struct plugin_input *input = stream_input(stream);
	const struct plugin_row *row = find_row(stream, entry);
	char *text;

	if (!row || input->machine_count == 1)
		return strdup(row && row->cpu == WEFT_NO_ID ? "no CPU" : "");
	const struct weft_source *source = input->machines[row->machine].source;
	const char *name = weft_source_machine_name(source) ?: weft_source_path(source);
	int length = row->cpu == WEFT_NO_ID ? asprintf(&text, "%s, no CPU", name)
					    : asprintf(&text, "%s, CPU %d", name, row->cpu);

	return length < 0 ? NULL : text;
}

static char *dump_entry(struct kshark_data_stream *stream, const struct kshark_entry *entry)
{
	char *task = get_task(stream, entry), *aux = aux_info(stream, entry);
	char *name = get_event_name(stream, entry), *info = get_info(stream, entry), *line;

	if (!task || !aux || !name || !info ||
	    asprintf(&line, "%d; %" PRId64 "; %s-%d; CPU %d; %s; %s; %s; 0x%x", entry->stream_id,
		     entry->ts, task, get_pid(stream, entry), entry->cpu, aux, name, info,
		     entry->visible) < 0)
		line = NULL;
	free(task);
	free(aux);
	free(name);
	free(info);
	return line;
}

static int compare_with_type(const void *name, const void *type)
{
	return strcmp(name, weft_class_name(((const struct event_type *)type)->class));
}

static int find_event_id(struct kshark_data_stream *stream, const char *name)
{
	const struct plugin_input *input = stream_input(stream);
	const struct event_type *type =
		bsearch(name, input->types, input->type_count, sizeof(*type), compare_with_type);

	return type ? (int)(type - input->types) : -ENODATA;
}

static int *get_all_event_ids(struct kshark_data_stream *stream)
{
	int *ids = calloc(stream->n_events, sizeof(*ids));

	for (int id = 0; ids && id < stream->n_events; id++)
		ids[id] = id;
	return ids;
}

static int get_field_names(struct kshark_data_stream *stream, const struct kshark_entry *entry,
			   char ***names)
{
	const struct event_type *type = find_type(stream_input(stream), entry->event_id);
	int count = 0;

	while (type && weft_class_field_name(type->class, count))
		count++;
	*names = count ? calloc(count, sizeof(**names)) : NULL;
	if (count && !*names)
		return -ENOMEM;
	for (int i = 0; i < count; i++)
		(*names)[i] = strdup(weft_class_field_name(type->class, i));
	return count;
}

static kshark_event_field_format get_field_type(struct kshark_data_stream *stream,
						const struct kshark_entry *entry, const char *field)
{
	const struct event_type *type = find_type(stream_input(stream), entry->event_id);

	switch (type ? weft_class_field_type(type->class, field) : WEFT_VALUE_NONE) {
	case WEFT_VALUE_SIGNED:
	case WEFT_VALUE_UNSIGNED:
		return KS_INTEGER_FIELD;
	case WEFT_VALUE_REAL:
		return KS_FLOAT_FIELD;
	default:
		return KS_INVALID_FIELD;
	}
}

static int read_event_field(struct kshark_data_stream *stream, const struct kshark_entry *entry,
			    const char *field, int64_t *value)
{
	const struct weft_event *event = lock_and_fetch_event(stream, entry);
	bool is_read = event && weft_event_integer(event, field, value);

	unlock_event(stream);
	return is_read ? 0 : -EINVAL;
}

static int read_record_field(struct kshark_data_stream *stream, void *record, const char *field,
			     int64_t *value)
{
	return read_event_field(stream, record, field, value);
}

/* KernelShark turns on the plugin that flags lost events only for its own format. */
static void flag_missed_events(struct kshark_data_stream *stream)
{
	struct kshark_context *context = NULL;
	struct kshark_plugin_list *plugin =
		kshark_instance(&context)
			? kshark_find_plugin_by_name(context->plugins, "missed_events")
			: NULL;
	struct kshark_dpi_list *use =
		plugin && plugin->process_interface
			? kshark_register_plugin_to_stream(stream, plugin->process_interface, true)
			: NULL;

	if (use)
		kshark_handle_dpi(stream, use, KSHARK_PLUGIN_INIT);
}

const char *KSHARK_INPUT_FORMAT(void)
{
	return FORMAT_NAME;
}

bool KSHARK_INPUT_CHECK(const char *file)
{
	return input_is_trace(file);
}

int KSHARK_INPUT_INITIALIZER(struct kshark_data_stream *stream)
{
	struct kshark_generic_stream_interface *interface = malloc(sizeof(*interface));
	struct plugin_input *input = calloc(1, sizeof(*input));
	int error = interface && input ? input_open(stream, input) : -ENOMEM;

	if (error) {
		input_close(input);
		free(interface);
		return error;
	}
	/* Some of libkshark's versions declare these as returning "const int". */
	*interface = (struct kshark_generic_stream_interface){
		.type = KS_GENERIC_DATA_INTERFACE,
		.get_pid = (stream_get_int_func)get_pid,
		.get_event_id = (stream_get_int_func)get_event_id,
		.get_event_name = get_event_name,
		.get_task = get_task,
		.get_info = get_info,
		.aux_info = aux_info,
		.find_event_id = find_event_id,
		.get_all_event_ids = get_all_event_ids,
		.dump_entry = dump_entry,
		.get_all_event_field_names = get_field_names,
		.get_event_field_type = get_field_type,
		.read_event_field_int64 = (stream_read_event_field)read_event_field,
		.read_record_field_int64 = (stream_read_record_field)read_record_field,
		.load_entries = load_entries,
		.handle = input,
	};
	stream->interface = interface;
	stream->n_events = (int)input->type_count;
	stream->idle_pid = IDLE_PID;
	flag_missed_events(stream);
	return 0;
}

int KSHARK_INPUT_DEINITIALIZER(struct kshark_data_stream *stream)
{
	input_close(stream_input(stream));
	return 0;
}
