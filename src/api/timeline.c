/* Errors, timelines and their sources. */
#include "api/handles.h"
#include "base/escape.h"

/* The first version's, which is the least that a caller may give. */
#define FIRST_OPTIONS_SIZE (offsetof(struct weft_open_options, symbols) + sizeof(void *))

const char *weft_version(void)
{
	return WEFT_VERSION;
}

enum weft_error_code weft_error_code(const struct weft_error *error)
{
	return ((const struct error *)error)->kind == ERROR_USAGE ? WEFT_ERROR_USAGE
								  : WEFT_ERROR_FAILED;
}

const char *weft_error_message(const struct weft_error *error)
{
	return ((const struct error *)error)->message;
}

void weft_error_free(struct weft_error *error)
{
	error_free((struct error *)error);
}

char *weft_printable(const char *text)
{
	struct buffer out = { 0 };

	add_printable(&out, text, strlen(text));
	return buffer_text(&out);
}

bool weft_is_trace(const char *path)
{
	return formats_recognize(path);
}

static struct error *read_options(const struct weft_open_options *given,
				  struct weft_open_options *options)
{
	if (!given)
		return NULL;
	if (given->size < FIRST_OPTIONS_SIZE)
		return error_usage("weft_open_options: set its member \"size\" to its size");
	for (size_t i = sizeof(*options); i < given->size; i++)
		if (((const char *)given)[i])
			return error_usage(
				"weft_open_options: an option is set that libweft %s does not have",
				WEFT_VERSION);
	memcpy(options, given, min(given->size, sizeof(*options)));
	return NULL;
}

/* The list borrows @items, so it must not be changed or freed. */
static string_list borrow_list(const char *const *items)
{
	string_list list = { (const char **)items };

	while (items && items[list.count])
		list.count++;
	return list;
}

static struct error *open_inputs(struct inputs *inputs, const char *const *paths,
				 const struct weft_open_options *given)
{
	struct weft_open_options options = { 0 };

	TRY(read_options(given, &options));
	struct inputs_request request = {
		.paths = paths,
		.count = borrow_list(paths).count,
		.threads = options.threads,
		.symbol_paths = borrow_list(options.symbols),
		.align = { .rates = borrow_list(options.rates),
			   .offsets = borrow_list(options.offsets),
			   .orders = borrow_list(options.orders),
			   .machines = borrow_list(options.machines) },
	};

	return inputs_open(inputs, &request);
}

static void add_sources(struct weft_timeline *timeline)
{
	const struct inputs *inputs = &timeline->inputs;

	vector_for_each(track, &inputs->timeline->tracks) {
		vector_push(&timeline->sources,
			    (struct weft_source){ track, inputs->path_of_source.items[track->index],
						  timeline->stream_count });
		timeline->stream_count += track->source->stream_count;
		vector_for_each(note, &track->source->notes)
			if (note->level != NOTE_INFO)
				vector_push(&timeline->source_warnings, note);
	}
}

static void add_classes(struct weft_timeline *timeline)
{
	const struct inputs *inputs = &timeline->inputs;

	vector_for_each(slot, &inputs->timeline->slots)
		if (class_is_numbered(slot->class))
			vector_push(
				&timeline->classes,
				(struct weft_class){ slot->class,
						     &timeline->sources.items[slot->track->index],
						     inputs->vocabulary, timeline->classes.count });
	timeline->class_of_slot =
		xcalloc(inputs->timeline->slots.count, sizeof(*timeline->class_of_slot));
	vector_for_each(class, &timeline->classes)
		timeline->class_of_slot[class->class->slot] = class;
}

struct weft_error *weft_timeline_open(const char *const *paths,
				      const struct weft_open_options *options,
				      struct weft_timeline **opened)
{
	struct weft_timeline *timeline = xcalloc(1, sizeof(*timeline));
	struct error *error = open_inputs(&timeline->inputs, paths, options);

	*opened = error ? NULL : timeline;
	if (error) {
		weft_timeline_close(timeline);
		return (struct weft_error *)error;
	}
	add_sources(timeline);
	add_classes(timeline);
	timeline->lateness = xcalloc(timeline->stream_count, sizeof(*timeline->lateness));
	timeline->span = timeline_span(timeline->inputs.timeline);
	timeline->scheme = locator_scheme(timeline->span, timeline->stream_count);
	return NULL;
}

void weft_timeline_close(struct weft_timeline *timeline)
{
	if (!timeline)
		return;
	fetcher_destroy(timeline->fetcher);
	vector_free(&timeline->sources);
	vector_free(&timeline->classes);
	vector_free(&timeline->source_warnings);
	free(timeline->class_of_slot);
	free(timeline->lateness);
	inputs_close(&timeline->inputs);
	free(timeline);
}

bool weft_timeline_span(const struct weft_timeline *timeline, int64_t *first, int64_t *last)
{
	*first = timeline->span.begin;
	*last = timeline->span.end;
	return !span_is_empty(timeline->span);
}

static const struct note *find_warning(const struct weft_timeline *timeline, size_t index)
{
	const struct timeline *inner = timeline->inputs.timeline;

	if (index < timeline->source_warnings.count)
		return timeline->source_warnings.items[index];
	index -= timeline->source_warnings.count;
	return index < inner->notes.count ? &inner->notes.items[index] : NULL;
}

const char *weft_timeline_warning(const struct weft_timeline *timeline, size_t index,
				  enum weft_level *level)
{
	static const enum weft_level levels[] = { [NOTE_INFO] = WEFT_LEVEL_NOTE,
						  [NOTE_WARNING] = WEFT_LEVEL_WARNING,
						  [NOTE_DAMAGE] = WEFT_LEVEL_DAMAGE };
	const struct note *note = find_warning(timeline, index);

	if (note && level)
		*level = levels[note->level];
	return note ? note->message : NULL;
}

size_t weft_timeline_source_count(const struct weft_timeline *timeline)
{
	return timeline->sources.count;
}

const struct weft_source *weft_timeline_source(const struct weft_timeline *timeline, size_t index)
{
	return index < timeline->sources.count ? &timeline->sources.items[index] : NULL;
}

size_t weft_timeline_class_count(const struct weft_timeline *timeline)
{
	return timeline->classes.count;
}

const struct weft_class *weft_timeline_class(const struct weft_timeline *timeline, size_t index)
{
	return index < timeline->classes.count ? &timeline->classes.items[index] : NULL;
}

size_t weft_source_input(const struct weft_source *source)
{
	return source->input;
}

const char *weft_source_path(const struct weft_source *source)
{
	return source->track->source->path;
}

const char *weft_source_format(const struct weft_source *source)
{
	return source->track->source->format;
}

uint64_t weft_source_hz(const struct weft_source *source)
{
	return source->track->source->clock.counts_cycles ? source->track->hz : 0;
}

size_t weft_source_machine(const struct weft_source *source)
{
	return source->track->machine->index;
}

const char *weft_source_machine_name(const struct weft_source *source)
{
	return source->track->machine->name;
}
