/* Opening a recording: a file, a pipe's contents, or a folder. */
#include "formats/perf/perf.h"

#include <dirent.h>
#include <libgen.h>
#include <stdio.h>
#include <time.h>

#include "formats/format.h"
#include "formats/tracedat/borrow.h"
#include "symbols/symbols.h"

/* Each file may be compressed, and so need a second region. */
#define MAX_DATA_FILES (UINT16_MAX / 2 - 1)

static void release(struct source *source)
{
	struct perf *perf = container_of(source, struct perf, source);

	vector_for_each(region, &perf->regions)
		file_close(region->file);
	vector_free(&perf->regions);
	vector_free(&perf->attributes);
	vector_free(&perf->attribute_table);
	vector_free(&perf->extents);
	vector_free(&perf->stream_ends);
	vector_free(&perf->gaps);
	vector_free(&perf->callchains);
	vector_free(&perf->thread_changes);
	map_free(&perf->attributes_by_id);
	map_free(&perf->kernel_ids);
	map_free(&perf->cpus_by_id);
	vector_free(&perf->indexed_cpus);
	vector_free(&perf->mapped_cpus);
	perf_command_free(&perf->command);
	buffer_free(&perf->tracing_data);
	tracepoints_free(&perf->tracepoints);
}

/* @path's own file, or the file "data" in it; NULL unless that begins like perf.data. */
static struct file *open_main_file(struct file_pool *files, const char *path, bool is_inside)
{
	AUTO_FREE char *name = xasprintf("%s%s", path, is_inside ? "/data" : "");
	struct file *file = NULL;
	uint8_t magic[8];

	error_free(file_open(files, name, &file));
	if (file && perf_has_magic(magic, file_read(file, 0, magic, sizeof(magic))))
		return file;
	file_close(file);
	return NULL;
}

static bool recognize(const struct input *input)
{
	if (input->file)
		return perf_has_magic(input->head, input->head_size);
	AUTO_FILE *file = open_main_file(input->options->files, input->path, true);

	return file;
}

static void add_region(struct perf *perf, struct file *file)
{
	vector_push(&perf->regions, (struct perf_region){ .file = file, .end = file->size });
}

/* Raises @count above the N of each file data.N in @folder. */
static struct error *count_data_files(const char *folder, unsigned *count)
{
	DIR *listing = opendir(folder);

	if (!listing)
		return error_errno("%s", folder);
	for (const struct dirent *entry; (entry = readdir(listing));) {
		char number[6], more;

		if (sscanf(entry->d_name, "data.%5[0-9]%c", number, &more) == 1)
			*count = max(*count, (unsigned)strtoul(number, NULL, 10) + 1);
	}
	closedir(listing);
	return NULL;
}

/* With --threads, each of perf's threads writes bare records to a file of its own. */
static struct error *add_data_files(struct perf *perf, struct file_pool *files)
{
	AUTO_FREE char *path = xstrdup(perf->regions.items[0].file->path);
	const char *folder = dirname(path);
	unsigned count = perf->has_data_files;

	TRY(count_data_files(folder, &count));
	if (count > MAX_DATA_FILES)
		return error_new("%s: past the limit of %d data files", folder, MAX_DATA_FILES);
	for (unsigned i = 0; i < count; i++) {
		AUTO_FREE char *name = xasprintf("%s/data.%u", folder, i);
		struct file *file;

		if (source_note_damage(&perf->source, file_open(files, name, &file)))
			perf->regions.items[0].fault =
				perf->regions.items[0].fault
					?: "the records of a data.N are missing";
		else
			add_region(perf, file);
	}
	return NULL;
}

struct perf *perf_create(const char *path, const char *const *symbol_paths)
{
	struct perf *perf = source_create(sizeof(*perf), "perf", path);

	perf->source.release = release;
	perf->source.symbols = symbols_create(symbol_paths);
	return perf;
}

/* Takes over @file. */
static struct perf *create(const char *path, struct file *file, const char *const *symbol_paths)
{
	struct perf *perf = perf_create(path, symbol_paths);

	perf->source.open_cursor = perf_open_cursor;
	add_region(perf, file);
	return perf;
}

static struct error *parse_formats(struct perf *perf, const struct perf *from)
{
	struct bytes data = { (const uint8_t *)from->tracing_data.data, from->tracing_data.size, 0,
			      from->tracing_data_offset };

	return tracepoints_from_tracing_data(&perf->tracepoints, &perf->source, data);
}

static struct error *borrow_from_recording(struct perf *perf, struct perf *other, struct pool *pool)
{
	TRY(perf_read_header(other));
	/* A pipe has them among its records. */
	if (!other->tracing_data.size)
		TRY(perf_index(other, pool));
	if (!other->tracing_data.size)
		return error_new("%s: the recording has no tracepoint formats", other->source.path);
	if (!perf->source.arch && other->source.arch)
		perf->source.arch = arena_strdup(&perf->source.arena, other->source.arch);
	return error_prefix(parse_formats(perf, other), "%s", other->source.path);
}

static struct error *borrow_formats(struct perf *perf, const struct open_options *options)
{
	const char *path = options->event_formats;
	struct file *file = open_main_file(options->files, path, false)
				    ?: open_main_file(options->files, path, true);

	if (!file) {
		perf->tracepoints.swapped = perf->swapped;
		return tracepoints_borrow(&perf->tracepoints, &perf->source, path);
	}
	struct perf *other = create(path, file, NULL);
	struct error *error = borrow_from_recording(perf, other, options->pool);

	source_destroy(&other->source);
	return error;
}

/* Returns how many tracepoints have no format. */
static size_t match_formats(struct perf *perf)
{
	size_t missing = 0;

	vector_for_each(item, &perf->attributes) {
		struct perf_attribute *attribute = *item;

		if (attribute->type == PERF_TYPE_TRACEPOINT && !attribute->tracepoint) {
			attribute->tracepoint =
				map_get(&perf->tracepoints.by_id, attribute->config);
			missing += !attribute->tracepoint;
		}
	}
	return missing;
}

static struct error *find_formats(struct perf *perf, const struct open_options *options)
{
	struct source *source = &perf->source;

	if (perf->tracing_data.size)
		source_note_damage(source, parse_formats(perf, perf));
	buffer_free(&perf->tracing_data);
	size_t missing = match_formats(perf);

	if (missing && options->event_formats) {
		tracepoints_free(&perf->tracepoints);
		perf->tracepoints = (struct tracepoints){ 0 };
		TRY(borrow_formats(perf, options));
		source_note(
			source, NOTE_WARNING,
			"%s: tracepoints are matched by number with the formats of %s, which must be from the same kernel and modules",
			source->path, options->event_formats);
		missing = match_formats(perf);
	}
	if (missing)
		source_note(
			source, NOTE_WARNING,
			"%s: the formats of %zu tracepoints are missing, so their fields are raw bytes; --event-formats borrows formats from another recording of that kernel, or from its /sys/kernel/tracing",
			source->path, missing);
	return NULL;
}

static void find_clock(struct perf *perf)
{
	static const struct {
		enum clock_kind kind;
		const char *name;
	} clocks[] = {
		[CLOCK_REALTIME] = { CLOCK_KIND_REALTIME, "realtime" },
		[CLOCK_MONOTONIC] = { CLOCK_KIND_MONOTONIC, "monotonic" },
		[CLOCK_MONOTONIC_RAW] = { CLOCK_KIND_MONOTONIC_RAW, "monotonic_raw" },
		[CLOCK_BOOTTIME] = { CLOCK_KIND_BOOTTIME, "boottime" },
		[CLOCK_TAI] = { CLOCK_KIND_TAI, "tai" },
	};
	const struct perf_attribute *first = perf->attributes.items[0];
	struct source_clock *clock = &perf->source.clock;
	uint32_t id = first->clock_id;
	bool has_time = false;

	vector_for_each(attribute, &perf->attributes)
		has_time |= (*attribute)->sample.time;
	if (!has_time) {
		*clock = (struct source_clock){ CLOCK_KIND_NONE };
	} else if (!(first->flags & FLAG_USE_CLOCKID)) {
		clock->kind = CLOCK_KIND_SCHED;
		clock->name = "perf";
	} else {
		bool is_known = id < ARRAY_SIZE(clocks) && clocks[id].name;

		clock->kind = is_known ? clocks[id].kind : CLOCK_KIND_UNKNOWN;
		clock->name = is_known ? clocks[id].name : NULL;
		/* The TSC conversion applies only to perf's clock. */
		clock->from_tsc.multiplier = 0;
	}
	if (clock->kind == CLOCK_KIND_REALTIME) {
		clock->has_date = true;
		clock->date_offset = 0;
	}
}

struct error *perf_describe(struct perf *perf, const struct open_options *options)
{
	if (perf->attributes.count > 1 && !perf->sample_id)
		source_note(
			&perf->source, NOTE_WARNING,
			"%s: the samples do not say which of the %zu events they are of, and are all given to the first",
			perf->source.path, perf->attributes.count);
	TRY(find_formats(perf, options));
	find_clock(perf);
	perf_find_coverage(perf);
	perf_add_sample_classes(perf);
	return NULL;
}

static struct error *open_recording(struct input *input, source_list *sources)
{
	const struct open_options *options = input->options;
	bool is_of_folder = !input->file;
	struct file *file = input->file ?: open_main_file(options->files, input->path, true);

	if (!file)
		return error_new("%s: its file \"data\" can no longer be read", input->path);
	struct perf *perf = create(input->path, file, options->symbol_paths);

	input->file = NULL;
	vector_push(sources, &perf->source);
	TRY(perf_read_header(perf));
	if (is_of_folder || perf->has_data_files)
		TRY(add_data_files(perf, options->files));
	TRY(perf_index(perf, options->pool));
	TRY(perf_describe(perf, options));
	perf_add_sideband_classes(perf);
	perf_find_namespace(perf);
	perf_name_threads(perf);
	perf_defer_symbols(perf, options->files);
	return NULL;
}

const struct format perf_format = { recognize, open_recording };
