/* Finds the traces in a folder, and makes a source of those of each machine. */
#include "formats/ctf/ctf.h"

#include <errno.h>
#include <fts.h>

#include "formats/ctf/describe.h"
#include "formats/format.h"
#include "formats/tracer/traces.h"

enum {
	/* The least distance between seek points, and the most that a source may have. */
	LEAST_SPACING = 32 << 10,
	MOST_SEEK_POINTS = 1 << 15,
};

typedef VECTOR(struct error *) error_list;

struct ctf_search {
	VECTOR(struct ctf_trace *) traces;
	struct string_map by_identity; /* To the trace. */
	error_list failures;
};

static bool has_metadata(const char *folder)
{
	AUTO_FREE char *path = xasprintf("%s/metadata", folder);

	return is_regular_file(path);
}

static int by_name(const FTSENT **a, const FTSENT **b)
{
	return strverscmp((*a)->fts_name, (*b)->fts_name);
}

static FTS *open_tree(const char *top)
{
	return fts_open((char *[]){ (char *)top, NULL }, FTS_LOGICAL | FTS_NOCHDIR, by_name);
}

/* The walk never enters a trace's folder, so any index that it meets has lost its metadata. */
static bool is_orphaned_index(const FTSENT *entry)
{
	const char *dot = strrchr(entry->fts_name, '.');

	return entry->fts_info == FTS_F && entry->fts_level > 1 && dot && !strcmp(dot, ".idx") &&
	       !strcmp(entry->fts_parent->fts_name, "index") && !entry->fts_parent->fts_number++;
}

/*
 * Returns the next folder that holds a trace, or NULL. Adds orphaned traces to @failures, unless
 * that is NULL. An unreadable folder may hide any data, so it ends the walk with @error.
 */
static char *next_folder(FTS *tree, error_list *failures, struct error **error)
{
	for (FTSENT *entry; tree && (entry = fts_read(tree));) {
		const char *path = entry->fts_path;
		int length = entry->fts_pathlen;

		if (entry->fts_info == FTS_D && has_metadata(path)) {
			while (length > 1 && path[length - 1] == '/')
				length--;
			fts_set(tree, entry, FTS_SKIP);
			return xasprintf("%.*s", length, path);
		}
		if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_ERR ||
		    (entry->fts_info == FTS_NS && entry->fts_errno != ENOENT)) {
			*error = error_new("%s: %s", path, strerror(entry->fts_errno));
			return NULL;
		}
		if (failures && is_orphaned_index(entry))
			vector_push(failures,
				    error_new("%.*s: the trace has no metadata, and is left out",
					      length - entry->fts_namelen - (int)strlen("/index/"),
					      path));
	}
	return NULL;
}

static void close_tree(FTS **tree)
{
	if (*tree)
		fts_close(*tree);
}

static bool ctf_recognize(const struct input *input)
{
	CLEANUP(close_tree) FTS *tree = input->file ? NULL : open_tree(input->path);
	struct error *error = NULL;
	AUTO_FREE char *folder = next_folder(tree, NULL, &error);
	bool may_hold_trace = folder || error;

	error_free(error);
	return may_hold_trace;
}

static struct error *load_trace(const char *folder, struct file_pool *files,
				struct ctf_trace **trace)
{
	AUTO_FREE char *path = xasprintf("%s/metadata", folder);
	AUTO_FILE *file = NULL;

	TRY(file_open(files, path, &file));
	*trace = xcalloc(1, sizeof(**trace));
	vector_push(&(*trace)->folders, xstrdup(folder));
	struct error *error = ctf_metadata_load(&(*trace)->metadata, file);

	if (error) {
		ctf_trace_destroy(*trace);
		*trace = NULL;
	}
	return error;
}

/* Metadata only grows during a session, so the longest copy describes every rotated chunk. */
static void merge_chunk(struct ctf_trace *trace, struct ctf_trace *chunk)
{
	vector_push(&trace->folders, xstrdup(chunk->folders.items[0]));
	if (chunk->metadata.size > trace->metadata.size) {
		struct ctf_metadata shorter = trace->metadata;

		trace->metadata = chunk->metadata;
		chunk->metadata = shorter;
	}
	ctf_trace_destroy(chunk);
}

static void add_folder(struct ctf_search *search, const char *folder, struct file_pool *files)
{
	struct ctf_trace *trace = NULL;
	struct error *error = load_trace(folder, files, &trace);

	if (error) {
		vector_push(&search->failures, error);
		return;
	}
	const char *identity = trace->metadata.identity;
	struct string_entry *entry =
		identity ? string_map_add(&search->by_identity, identity, strlen(identity)) : NULL;

	if (entry && entry->value) {
		merge_chunk(entry->value, trace);
		return;
	}
	if (entry)
		entry->value = trace;
	vector_push(&search->traces, trace);
}

static void release(struct source *base)
{
	struct ctf_source *source = container_of(base, struct ctf_source, source);

	vector_for_each(stream, &source->streams)
		ctf_stream_free(stream);
	vector_for_each(trace, &source->traces)
		ctf_trace_destroy(*trace);
	vector_free(&source->streams);
	vector_free(&source->traces);
}

static struct ctf_source *create_source(const char *path)
{
	struct ctf_source *source = source_create(sizeof(*source), "ctf", path);

	source->source.open_cursor = ctf_open_cursor;
	source->source.release = release;
	return source;
}

/* The source owns @trace, whatever happens. */
static struct error *compile(struct ctf_source *source, struct ctf_trace *trace)
{
	size_t class_count = source->source.classes.count;
	struct error *error = ctf_trace_compile(trace, &source->source);

	if (error) {
		source->source.classes.count = class_count;
		ctf_trace_destroy(trace);
	} else {
		vector_push(&source->traces, trace);
	}
	return error;
}

static struct error *open_streams(struct ctf_source *source, const char *subfolder,
				  struct file_pool *files)
{
	uint64_t size = 0;

	vector_for_each(trace, &source->traces)
		TRY(ctf_add_streams(source, *trace, subfolder, files));
	vector_for_each(stream, &source->streams)
		vector_for_each(file, &stream->files)
			size += (*file)->size;
	vector_for_each(stream, &source->streams)
		ctf_index_stream(stream, max(size / MOST_SEEK_POINTS, (uint64_t)LEAST_SPACING),
				 files);
	vector_for_each(stream, &source->streams)
		vector_push(&source->source.userspace_streams,
			    stream->class && is_userspace_stream_class(&stream->class->shared));
	source->source.stream_count = source->streams.count;
	ctf_describe(source);
	return NULL;
}

/* The order in which babeltrace2 breaks ties. */
static int by_identity(const void *left, const void *right)
{
	const struct ctf_trace *a = *(struct ctf_trace *const *)left;
	const struct ctf_trace *b = *(struct ctf_trace *const *)right;

	return strcmp(a->metadata.identity ?: "", b->metadata.identity ?: "")
		       ?: strcmp(a->folders.items[0], b->folders.items[0]);
}

/* Moves trace number @first, and the others from its machine, from @search to a new source. */
static struct ctf_source *take_machine_traces(struct ctf_search *search, size_t first,
					      const char *path)
{
	struct ctf_source *source = create_source(path);

	for (size_t i = first; i < search->traces.count; i++) {
		struct ctf_trace *trace = search->traces.items[i];

		if (!trace ||
		    (source->traces.count &&
		     !ctf_same_machine(&source->traces.items[0]->metadata, &trace->metadata)))
			continue;
		struct error *error = compile(source, trace);

		search->traces.items[i] = NULL;
		if (error)
			vector_push(&search->failures, error);
	}
	if (source->traces.count)
		return source;
	source_destroy(&source->source);
	return NULL;
}

static void add_symbols(struct ctf_source *source, const struct open_options *options)
{
	vector_for_each(trace, &source->traces)
		if (is_tracer_trace(&(*trace)->metadata) && (*trace)->stream_classes.count)
			tracer_add_symbols(&(*trace)->metadata,
					   (*trace)->stream_classes.items[0]->clock.origin,
					   options->symbol_paths, &source->source);
	tracer_mark_addresses(&source->source);
}

static struct error *open_machines(struct ctf_search *search, const struct input *input,
				   source_list *sources)
{
	vector_sort(&search->traces, by_identity);
	for (size_t i = 0; i < search->traces.count; i++) {
		struct ctf_source *source = search->traces.items[i]
						    ? take_machine_traces(search, i, input->path)
						    : NULL;

		if (source) {
			vector_push(sources, &source->source);
			TRY(open_streams(source, NULL, input->options->files));
			add_symbols(source, input->options);
		}
	}
	return NULL;
}

static struct error *search_traces(struct ctf_search *search, const struct input *input)
{
	CLEANUP(close_tree) FTS *tree = open_tree(input->path);
	struct error *error = NULL;

	for (char *folder; (folder = next_folder(tree, &search->failures, &error)); free(folder)) {
		add_folder(search, folder, input->options->files);
		if (search->traces.count > CTF_MAX_STREAMS) {
			free(folder);
			return error_new("%s: there are more traces than the limit of %d",
					 input->path, CTF_MAX_STREAMS);
		}
	}
	return error;
}

static struct error *ctf_open(struct input *input, source_list *sources)
{
	size_t first = sources->count;
	struct ctf_search search = { 0 };
	struct error *error =
		search_traces(&search, input) ?: open_machines(&search, input, sources);

	/* If any trace was opened, the failures are only damage. */
	vector_for_each(failure, &search.failures) {
		if (sources->count > first)
			source_note_damage(sources->items[first], *failure);
		else if (error)
			error_free(*failure);
		else
			error = *failure;
	}
	vector_for_each(trace, &search.traces)
		ctf_trace_destroy(*trace);
	vector_free(&search.traces);
	vector_free(&search.failures);
	string_map_free(&search.by_identity);
	if (!error && sources->count == first)
		return error_new("%s: the folder holds no CTF trace", input->path);
	return error;
}

const struct format ctf_format = { ctf_recognize, ctf_open };

struct error *ctf_open_trace(const char *folder, const char *subfolder,
			     const struct open_options *options, struct source **opened)
{
	struct ctf_trace *trace = NULL;

	TRY(load_trace(folder, options->files, &trace));
	struct ctf_source *source = create_source(folder);
	struct error *error =
		compile(source, trace) ?: open_streams(source, subfolder, options->files);

	if (error)
		source_destroy(&source->source);
	else
		*opened = &source->source;
	return error;
}

const char *ctf_stream_file(const struct source *source, uint32_t stream)
{
	return container_of(source, struct ctf_source, source)->streams.items[stream].name;
}
