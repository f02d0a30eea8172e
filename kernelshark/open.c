/* Opening a stream's file, on the clock of the first that KernelShark has open. */
#include <inttypes.h>
#include <libkshark-tepdata.h>
#include <stdio.h>
#include <stdlib.h>

#include "plugin.h"

void complain(const char *message)
{
	char *line = weft_printable(message);

	fprintf(stderr, "weft: %s\n", line);
	free(line);
}

void input_show_warnings(struct plugin_input *input)
{
	for (const char *message;
	     (message = weft_timeline_message(input->timeline, input->warnings_shown, NULL));
	     input->warnings_shown++)
		complain(message);
}

/* The file dialog cannot choose a folder, so a CTF trace's metadata stands for it. */
static char *trace_path(const char *file)
{
	const char *name = basename(file);

	if (strcmp(name, "metadata") != 0)
		return strdup(file);
	return name == file ? strdup(".") : strndup(file, name - file);
}

bool input_is_trace(const char *file)
{
	char *path = trace_path(file);
	bool is_trace = path && weft_is_trace(path);

	free(path);
	return is_trace;
}

/* The first stream, if libweft can know its clock and it is of another file. */
static struct kshark_data_stream *leading_stream(const struct kshark_data_stream *stream)
{
	struct kshark_context *context = NULL;
	struct kshark_data_stream *first =
		kshark_instance(&context) ? kshark_get_data_stream(context, 0) : NULL;

	if (!first || !strcmp(first->file, stream->file))
		return NULL;
	return kshark_is_tep(first) || !strcmp(first->data_format, FORMAT_NAME) ? first : NULL;
}

/* The rate at which the leader's cycles are being shown, as an option. Empty if it has none. */
static char *leader_rate(struct kshark_data_stream *leader)
{
	char *rate;

	/* KernelShark's own reader takes a cycle for a nanosecond. */
	if (kshark_is_tep(leader))
		return strdup("1G");
	const struct weft_source *source = weft_timeline_source(stream_input(leader)->timeline, 0);

	if (!weft_source_hz(source))
		return strdup("");
	return asprintf(&rate, "%s=%" PRIu64, weft_source_path(source), weft_source_hz(source)) < 0
		       ? NULL
		       : rate;
}

static void explain_leader(struct kshark_data_stream *leader, const struct plugin_input *input)
{
	if (kshark_is_tep(leader) && weft_source_hz(weft_timeline_source(input->timeline, 0)))
		complain("KernelShark shows the first trace's cycles as nanoseconds; the appended "
			 "trace is on the same scale");
}

/* A timeline of both files puts the second on the clock of the first. */
static void open_after(struct kshark_data_stream *leader, const char *path,
		       struct plugin_input *input)
{
	char *leader_path = trace_path(leader->file), *rate = leader_rate(leader);
	const char *paths[] = { leader_path, path, NULL };
	const char *rates[] = { rate && *rate ? rate : NULL, NULL };
	struct weft_open_options options = { .size = sizeof(options), .rates = rates };
	struct weft_error *error =
		leader_path && rate ? weft_timeline_open(paths, &options, &input->timeline) : NULL;

	if (input->timeline) {
		input->own_path = 1;
		explain_leader(leader, input);
	} else if (error) {
		complain(weft_error_message(error));
		complain(
			"the appended trace stays on its own clock; Tools > Add Time Offset moves it");
	}
	weft_error_free(error);
	free(rate);
	free(leader_path);
}

static int open_timeline(const struct kshark_data_stream *stream, struct plugin_input *input)
{
	struct kshark_data_stream *leader = leading_stream(stream);
	char *path = trace_path(stream->file);
	struct weft_error *error = NULL;

	if (!path)
		return -ENOMEM;
	if (leader)
		open_after(leader, path, input);
	if (!input->timeline)
		error = weft_timeline_open((const char *[]){ path, NULL }, NULL, &input->timeline);
	free(path);
	if (!error)
		return 0;
	complain(weft_error_message(error));
	weft_error_free(error);
	return -ENODATA;
}

static int compare_names(const void *a, const void *b)
{
	const struct event_type *left = a, *right = b;
	int order = strcmp(weft_class_name(left->class), weft_class_name(right->class));

	if (order)
		return order;
	return weft_class_index(left->class) < weft_class_index(right->class) ? -1 : 1;
}

/* Gives the next id to each name. The types start as one for each class. */
static int number_types(struct plugin_input *input, size_t count)
{
	const char *last_name = NULL;

	qsort(input->types, count, sizeof(*input->types), compare_names);
	for (size_t i = 0; i < count; i++) {
		const struct weft_class *class = input->types[i].class;

		if (!last_name || strcmp(last_name, weft_class_name(class)) != 0)
			input->types[input->type_count++].class = class;
		if (input->type_count > INT16_MAX) {
			complain(
				"the trace has more than 32,767 kinds of event, which is KernelShark's limit");
			return -E2BIG;
		}
		last_name = weft_class_name(class);
		input->uses[weft_class_index(class)].event_id = (int16_t)(input->type_count - 1);
	}
	return 0;
}

/* The stream's machines are numbered from 0 too, though the leader's are not among them. */
static int16_t machine_of(struct plugin_input *input, const struct weft_source *source)
{
	size_t index = 0;

	while (index < input->machine_count &&
	       weft_source_machine(input->machines[index].source) != weft_source_machine(source))
		index++;
	if (index == input->machine_count)
		input->machines[input->machine_count++].source = source;
	return (int16_t)index;
}

static int list_classes(struct plugin_input *input)
{
	size_t classes = weft_timeline_class_count(input->timeline), count = 0;
	size_t sources = weft_timeline_source_count(input->timeline);

	input->uses = calloc(classes, sizeof(*input->uses));
	input->types = calloc(classes, sizeof(*input->types));
	input->machines = calloc(sources, sizeof(*input->machines));
	if (!input->uses || !input->types || !input->machines || sources > INT16_MAX)
		return -ENOMEM;
	for (size_t i = 0; i < classes; i++) {
		const struct weft_class *class = weft_timeline_class(input->timeline, i);
		const struct weft_source *source = weft_class_source(class);

		if (weft_source_input(source) != input->own_path)
			continue;
		input->uses[i] =
			(struct class_use){ true, KS_EVENT_OVERFLOW, machine_of(input, source) };
		if (weft_class_kind(class) == WEFT_KIND_EVENT)
			input->types[count++].class = class;
	}
	return number_types(input, count);
}

int input_open(struct kshark_data_stream *stream, struct plugin_input *input)
{
	return open_timeline(stream, input) ?: list_classes(input);
}

void input_close(struct plugin_input *input)
{
	if (!input)
		return;
	for (struct plugin_machine *machine = input->machines;
	     machine && machine < input->machines + input->machine_count; machine++) {
		for (size_t i = 0; i < machine->row_count; i++)
			free(machine->rows[i].idle_name);
		free(machine->rows);
	}
	tasks_free(&input->tasks);
	free(input->machines);
	free(input->rows);
	free(input->types);
	free(input->uses);
	weft_timeline_close(input->timeline);
	free(input);
}
