#include "formats/find.h"

#include <fnmatch.h>
#include <fts.h>
#include <sys/stat.h>
#include <unistd.h>

#include "formats/format.h"

static bool holds(const char *folder, const char *name, mode_t type)
{
	AUTO_FREE char *path = xasprintf("%s/%s", folder, name);
	struct stat status;

	return !stat(path, &status) && (status.st_mode & S_IFMT) == type;
}

/* Recognizes a CTF trace, an LTTng session or snapshot, and a perf.data folder. */
static bool is_one_trace(const char *folder)
{
	return holds(folder, "metadata", S_IFREG) || holds(folder, "kernel/metadata", S_IFREG) ||
	       holds(folder, "ust/uid", S_IFDIR) || holds(folder, "ust/pid", S_IFDIR) ||
	       (holds(folder, "data", S_IFREG) &&
		(holds(folder, "data.0", S_IFREG) || holds(folder, "kcore_dir", S_IFDIR)));
}

/* Hidden files are skipped, since they are bookkeeping or are still being written. */
static void search(const char *path, struct arena *arena, string_list *found)
{
	char *roots[] = { arena_strdup(arena, path), NULL };

	for (size_t length = strlen(path); length > 1 && path[length - 1] == '/';)
		roots[0][--length] = '\0';
	FTS *tree = fts_open(roots, FTS_LOGICAL, NULL);

	if (!tree) {
		vector_push(found, path);
		return;
	}
	for (FTSENT *entry; (entry = fts_read(tree));) {
		bool is_inside = entry->fts_level > FTS_ROOTLEVEL;
		bool is_hidden = is_inside && strchr("._", entry->fts_name[0]);
		int kind = entry->fts_info;

		if (kind == FTS_DP || kind == FTS_DC || (kind == FTS_DEFAULT && is_inside) ||
		    (kind == FTS_D && !is_hidden && !is_one_trace(entry->fts_path)))
			continue;
		fts_set(tree, entry, FTS_SKIP);
		if (!is_hidden)
			vector_push(found, arena_strdup(arena, entry->fts_path));
	}
	fts_close(tree);
}

void find_traces(const string_list *paths, struct arena *arena, string_list *found)
{
	size_t distinct = 0;

	vector_for_each(path, paths)
		search(*path, arena, found);
	vector_sort(found, compare_texts);
	vector_for_each(path, found)
		if (!distinct || strcmp(found->items[distinct - 1], *path) != 0)
			found->items[distinct++] = *path;
	found->count = distinct;
}

bool is_stray_file(const char *path)
{
	static const char *const trace_names[] = {
		"*.dat", "*.data", "*.data.*", "*.xen", "*.tf",
		"*.gz",	 "*.zst",  "*.xz",     "*.tar", "*.zip",
	};

	/* A Markdown table would be recognized as a log. */
	if (!fnmatch("*.md", path, 0))
		return true;
	for (size_t i = 0; i < ARRAY_SIZE(trace_names); i++)
		if (!fnmatch(trace_names[i], basename(path), 0))
			return false;
	return is_regular_file(path) && !access(path, R_OK) && !formats_recognize(path);
}
