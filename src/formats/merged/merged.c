/* Opens a merged trace: the CTF reader decodes it, and the manifest says what it was. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "formats/ctf/ctf.h"
#include "formats/format.h"
#include "formats/merged/records.h"
#include "formats/merged/unfinished.h"

static struct error *open_ctf(struct manifest_loader *loader)
{
	struct merged_trace *trace = loader->trace;

	TRY(ctf_open_trace(loader->folder, MERGED_SIDE_STREAMS, loader->options, &trace->ctf));
	loader_add_ctf_classes(loader);
	for (uint32_t i = 0; i < trace->ctf->stream_count; i++) {
		const char *name = ctf_stream_file(trace->ctf, i);

		string_map_add(&loader->ctf_files, name, strlen(name))->value =
			arena_copy(&trace->arena, &i, sizeof(i));
	}
	return NULL;
}

struct manifest_reader {
	const char *path;
	FILE *file;
	json_tokener *tokener;
	char *line;	 /* Of MERGED_MAX_RECORD_SIZE bytes. */
	uint64_t offset; /* Of the line. */
};

/* NULL at the end, or for a line that is not JSON. */
static json_object *next_record(struct manifest_reader *lines)
{
	lines->offset = ftello(lines->file);
	json_tokener_reset(lines->tokener);
	if (!fgets(lines->line, MERGED_MAX_RECORD_SIZE, lines->file))
		return NULL;
	return json_tokener_parse_ex(lines->tokener, lines->line, (int)strlen(lines->line));
}

static struct error *manifest_error(const struct manifest_reader *lines, struct error *cause)
{
	struct error *error = error_at(lines->path, lines->offset,
				       "%s; with the folder \"" MERGED_FOLDER
				       "\" moved away, the rest reads as plain CTF",
				       cause->message);

	error_free(cause);
	return error;
}

static struct error *load_manifest(struct manifest_loader *loader, struct manifest_reader *lines)
{
	AUTO_JSON *header = next_record(lines);
	struct error *error = merged_check_version(header);

	if (!error)
		TRY(open_ctf(loader));
	while (!error && !loader->ended) {
		AUTO_JSON *record = next_record(lines);

		error = record ? loader_add_record(loader, record)
			       : error_new("a record is cut short, or is not JSON");
	}
	return error ? manifest_error(lines, error) : NULL;
}

static bool is_progress(json_object *record)
{
	return !strcmp(json_as_text(json_object_object_get(record, "record")) ?: "",
		       PROGRESS_RECORD);
}

/*
 * Loads a recording's journal. A recording is a new source, with no stored placement. The journal
 * had @size bytes when the streams were opened, so later progress records are ignored.
 */
static void load_journal(struct manifest_loader *loader, struct manifest_reader lines,
			 const char *path, uint64_t size)
{
	struct source *source = loader->sources->items[loader->first_source];

	lines.file = fopen(path, "re");
	if (!lines.file) {
		source_note_damage(source, error_errno("%s", path));
		return;
	}
	source->path = arena_strdup(&source->arena, loader->folder);
	source->stored = NULL;
	for (struct error *error = NULL; !source_note_damage(source, error);) {
		AUTO_JSON *record = next_record(&lines);

		/* The recorder may be writing the last line just now. */
		if (!record && feof(lines.file))
			break;
		if (lines.offset >= size && is_progress(record))
			continue;
		error = error_prefix(loader_add_record(loader, record), "%s: offset %" PRIu64, path,
				     lines.offset);
	}
	if (loader->ctf_classes.count)
		source_note_damage(
			source,
			error_at(
				path, lines.offset,
				"it lacks some of the metadata's classes, whose events are left out"));
	fclose(lines.file);
	if (source->is_unfinished)
		unfinished_place_gaps(container_of(source, struct merged_source, source));
}

static struct error *open_trace(const char *folder, const struct open_options *options,
				source_list *sources)
{
	AUTO_FREE char *path = xasprintf("%s/" MERGED_MANIFEST, folder);
	AUTO_FREE char *journal = xasprintf("%s/" MERGED_JOURNAL, folder);
	FILE *file = fopen(path, "re");

	if (!file)
		return error_errno("%s", path);
	struct manifest_loader loader;
	struct stat status;
	struct manifest_reader lines = { path, file, json_tokener_new_ex(MERGED_MAX_RECORD_DEPTH),
					 xmalloc(MERGED_MAX_RECORD_SIZE) };

	loader_init(&loader, folder, options, sources);
	loader.has_journal = !stat(journal, &status);
	struct error *error = load_manifest(&loader, &lines);

	if (!error && loader.has_journal)
		load_journal(&loader, lines, journal, status.st_size);
	free(lines.line);
	json_tokener_free(lines.tokener);
	fclose(file);
	loader_free(&loader);
	return error;
}

static bool is_merged(const char *folder)
{
	AUTO_FREE char *path = xasprintf("%s/" MERGED_MANIFEST, folder);
	AUTO_FREE char *own_folder = xasprintf("%s/" MERGED_FOLDER, folder);

	/* With an inaccessible manifest, the folder must not be read as plain CTF. */
	if (access(path, F_OK))
		return errno != ENOENT && is_folder(own_folder);
	return is_regular_file(path);
}

/* Lists @folder if it is a merged trace, or its subfolders if they all are, as after --split. */
static void list_traces(const char *folder, struct arena *arena, string_list *traces)
{
	AUTO_FREE string_list paths = { 0 };
	bool only_traces = true;

	if (is_merged(folder)) {
		vector_push(traces, folder);
		return;
	}
	list_folder(folder, arena, &paths);
	vector_for_each(path, &paths) {
		if (*basename(*path) == '.')
			continue;
		if (is_merged(*path))
			vector_push(traces, *path);
		else if (is_folder(*path) || !strcmp(basename(*path), "metadata"))
			only_traces = false;
	}
	if (!only_traces)
		traces->count = 0;
}

static bool recognize(const struct input *input)
{
	CLEANUP(arena_free) struct arena arena = { 0 };
	AUTO_FREE string_list traces = { 0 };

	if (!input->file)
		list_traces(input->path, &arena, &traces);
	return traces.count;
}

static struct error *open_input(struct input *input, source_list *sources)
{
	CLEANUP(arena_free) struct arena arena = { 0 };
	AUTO_FREE string_list traces = { 0 };

	list_traces(input->path, &arena, &traces);
	vector_for_each(folder, &traces)
		TRY(open_trace(*folder, input->options, sources));
	return traces.count ? NULL : error_new("%s: the trace has just gone", input->path);
}

const struct format merged_format = { recognize, open_input };
