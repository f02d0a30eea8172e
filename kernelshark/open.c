/* Opens a stream's file, on the clock of the first stream that KernelShark has open. */
#include <inttypes.h>
#include <libkshark-tepdata.h>
#include <stdio.h>
#include <stdlib.h>

#include "plugin.h"

void print_message(const char *message)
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
		print_message(message);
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

/* Returns the first stream, if it is of another file and libweft can read its clock. */
static struct kshark_data_stream *first_stream(const struct kshark_data_stream *stream)
{
	struct kshark_context *context = NULL;
	struct kshark_data_stream *first =
		kshark_instance(&context) ? kshark_get_data_stream(context, 0) : NULL;

	if (!first || !strcmp(first->file, stream->file))
		return NULL;
	return kshark_is_tep(first) || !strcmp(first->data_format, FORMAT_NAME) ? first : NULL;
}

/* The rate at which the first stream's cycles are shown, as an option, or "" if it has none. */
static char *first_stream_rate(struct kshark_data_stream *first)
{
	char *rate;

	/* KernelShark's own reader takes a cycle for a nanosecond. */
	if (kshark_is_tep(first))
		return strdup("1G");
	const struct weft_source *source = weft_timeline_source(stream_input(first)->timeline, 0);

	if (!weft_source_hz(source))
		return strdup("");
	return asprintf(&rate, "%s=%" PRIu64, weft_source_path(source), weft_source_hz(source)) < 0
		       ? NULL
		       : rate;
}

static void warn_of_cycles(struct kshark_data_stream *first, const struct plugin_input *input)
{
	if (kshark_is_tep(first) && weft_source_hz(weft_timeline_source(input->timeline, 0)))
		print_message(
			"KernelShark shows the first trace's cycles as nanoseconds; the appended "
			"trace is on the same scale");
}

/* A timeline of both files puts the second on the clock of the first. */
static void open_aligned(struct kshark_data_stream *first, const char *path,
			 struct plugin_input *input)
{
	char *first_path = trace_path(first->file), *rate = first_stream_rate(first);
	const char *paths[] = { first_path, path, NULL };
	const char *rates[] = { rate && *rate ? rate : NULL, NULL };
	struct weft_open_options options = { .size = sizeof(options), .rates = rates };
	struct weft_error *error =
		first_path && rate ? weft_timeline_open(paths, &options, &input->timeline) : NULL;

	if (input->timeline) {
		input->own_path = 1;
		warn_of_cycles(first, input);
	} else if (error) {
		print_message(weft_error_message(error));
		print_message(
			"the appended trace stays on its own clock; Tools > Add Time Offset moves it");
	}
	weft_error_free(error);
	free(rate);
	free(first_path);
}

static int open_timeline(const struct kshark_data_stream *stream, struct plugin_input *input)
{
	struct kshark_data_stream *first = first_stream(stream);
	char *path = trace_path(stream->file);
	struct weft_error *error = NULL;

	if (!path)
		return -ENOMEM;
	if (first)
		open_aligned(first, path, input);
	if (!input->timeline)
		error = weft_timeline_open((const char *[]){ path, NULL }, NULL, &input->timeline);
	free(path);
	if (!error)
		return 0;
	print_message(weft_error_message(error));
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

/* Gives classes with the same name one event id. At the start, each class has its own type. */
static int number_types(struct plugin_input *input, size_t count)
{
	const char *last_name = NULL;

	qsort(input->types, count, sizeof(*input->types), compare_names);
	for (size_t i = 0; i < count; i++) {
		const struct weft_class *class = input->types[i].class;

		if (!last_name || strcmp(last_name, weft_class_name(class)) != 0)
			input->types[input->type_count++].class = class;
		if (input->type_count > INT16_MAX) {
			print_message(
				"the trace has more than 32,767 kinds of event, which is KernelShark's limit");
			return -E2BIG;
		}
		last_name = weft_class_name(class);
		input->classes[weft_class_index(class)].event_id = (int16_t)(input->type_count - 1);
	}
	return 0;
}

/* Numbers this stream's machines from 0, without those that only the first stream has. */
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
	size_t class_count = weft_timeline_class_count(input->timeline), count = 0;
	size_t sources = weft_timeline_source_count(input->timeline);

	input->classes = calloc(class_count, sizeof(*input->classes));
	input->types = calloc(class_count, sizeof(*input->types));
	input->machines = calloc(sources, sizeof(*input->machines));
	if (!input->classes || !input->types || !input->machines || sources > INT16_MAX)
		return -ENOMEM;
	for (size_t i = 0; i < class_count; i++) {
		const struct weft_class *class = weft_timeline_class(input->timeline, i);
		const struct weft_source *source = weft_class_source(class);

		if (weft_source_input(source) != input->own_path)
			continue;
		input->classes[i] =
			(struct class_info){ true, KS_EVENT_OVERFLOW, machine_of(input, source) };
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
	free(input->classes);
	weft_timeline_close(input->timeline);
	free(input);
}
