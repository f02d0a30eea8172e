#include "record/flight/snapshot_dir.h"

#include <dirent.h>

#include "export/staging.h"

/* The trigger follows the version and the source. */
#define TRIGGER_LINE 3

/* Stages under a hidden name, so that programs that watch the folder see only whole snapshots. */
static struct error *begin_hidden(struct staging *staging, const char *folder, const char *name)
{
	AUTO_FREE char *hidden = xasprintf("%s/.%s", folder, name);

	TRY(staging_check(staging, hidden, false, &(string_list){ 0 }));
	TRY(staging_begin(staging));
	free(staging->output);
	staging->output = xasprintf("%s/%s", folder, name);
	return NULL;
}

struct error *snapshot_dir_save(const char *folder, const char *name, struct packer *packer,
				const struct journal *journal, const struct flight_buffer *flight)
{
	CLEANUP(staging_end) struct staging staging = { 0 };
	struct sink *sink;

	packer_describe(packer);
	journal_write(journal, &packer->files.preambles[FILE_JOURNAL]);
	TRY(begin_hidden(&staging, folder, name));
	TRY(folder_sink_open(staging.path, staging.output, &packer->files, false, &sink));
	struct error *error = flight_replay(flight, sink)
				      ?: packer_add_empty_packets(packer, flight->latest, sink);

	return sink_close(sink, error) ?: staging_commit(&staging);
}

/* How long its trigger lasted; or -1 if it is no snapshot, and so not ours to remove. */
static int64_t severity_of(const char *folder, const char *name)
{
	AUTO_FREE char *path = xasprintf("%s/%s/" MERGED_MANIFEST, folder, name);
	AUTO_FREE char *line = NULL;
	FILE *file = fopen(path, "re");
	size_t room = 0, lines = 0;

	if (!file)
		return -1;
	while (lines < TRIGGER_LINE && getline(&line, &room, file) > 0)
		lines++;
	fclose(file);
	AUTO_JSON *record = lines == TRIGGER_LINE ? json_tokener_parse(line) : NULL;

	if (strcmp(json_as_text(json_object_object_get(record, "record")) ?: "", "trigger") != 0)
		return -1;
	return subtract_saturating(
		json_object_get_int64(json_object_object_get(record, "end_ns")),
		json_object_get_int64(json_object_object_get(record, "begin_ns")));
}

/* Renames the snapshot into a staging folder, which is then removed, so it vanishes at once. */
static struct error *discard(const char *folder, const char *name)
{
	CLEANUP(staging_end) struct staging staging = { 0 };

	TRY(begin_hidden(&staging, folder, name));
	return rename(staging.output, staging.path)
		       ? error_errno("cannot remove %s", staging.output)
		       : NULL;
}

/* Only names that begin with a date count, so the user can keep a snapshot by renaming it. */
static int has_date(const struct dirent *entry)
{
	int length = 0;

	sscanf(entry->d_name, "%*8[0-9]T%*6[0-9].%*3[0-9]Z-%n", &length);
	return length;
}

struct error *snapshot_dir_trim(const char *folder, size_t keep)
{
	CLEANUP(arena_free) struct arena arena = { 0 };
	AUTO_FREE string_list names = { 0 };
	AUTO_FREE struct dirent **entries = NULL;
	int count = scandir(folder, &entries, has_date, alphasort);
	int64_t worst = 0;
	size_t worst_index = 0;

	for (int i = 0; i < count; i++) {
		int64_t severity = severity_of(folder, entries[i]->d_name);

		if (severity >= worst) {
			worst = severity;
			worst_index = names.count;
		}
		if (severity >= 0)
			vector_push(&names, arena_strdup(&arena, entries[i]->d_name));
		free(entries[i]);
	}
	for (size_t i = 0, left = names.count; left > keep; i++) {
		if (i == worst_index)
			continue;
		TRY(discard(folder, names.items[i]));
		left--;
	}
	return NULL;
}
